"""The networks and matrices that the suites work on."""
