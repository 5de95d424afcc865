"""The networks that the suites run, for their references and their peers."""
