"""The command's flags, `devices`, `bench` and `tune`, its manual page and its completion."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMAND, SOURCE = os.environ["TENON_COMMAND"], Path(os.environ["TENON_SOURCE"])
ON_HOST = os.environ["TENON_DEVICE"] == "host"
THOROUGH = ON_HOST or os.environ.get("TENON_TEST_FULL") == "1"


def tenon(*words, status=0, **environment):
    done = subprocess.run([COMMAND, *words], env={**os.environ, **environment}, capture_output=True, text=True)
    assert done.returncode == status, f"{words} ended with {done.returncode}: {done.stderr}"
    return done.stderr if status else done.stdout


def completions(*words):
    script = f"""source '{SOURCE}/cli/tenon.bash'; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                 _tenon "$1" "${{@: -1}}" "${{@: -2:1}}"; printf '%s\\n' "${{COMPREPLY[@]}}" """
    return subprocess.check_output(["bash", "-c", script, "bash", COMMAND, *words], text=True).split()


class Flags(unittest.TestCase):
    def test_wrong_flags_end_with_2(self):
        self.assertIn("usage:", tenon(status=2))
        self.assertIn('no command "device"', tenon("device", status=2))
        self.assertIn("no option --jsn", tenon("devices", "--jsn", status=2))
        self.assertIn("needs a value", tenon("devices", "--device", status=2))
        self.assertIn("takes no value", tenon("devices", "--json=1", status=2))
        self.assertIn('did not expect "--json"', tenon("devices", "--", "--json", status=2))
        self.assertIn('not "soon"', tenon("tune", "--time-limit", "soon", status=2))

    def test_a_failure_ends_with_1_and_one_message(self):
        message = tenon("bench", "--device=no such device", status=1)
        self.assertRegex(message, r"\Atenon: .*no such device.*\n\Z")

    def test_a_full_output_is_a_failure(self):
        with open("/dev/full", "w") as full:
            done = subprocess.run([COMMAND, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("cannot write", done.stderr)

    def test_manual_and_completion_know_every_flag(self):
        manual = (SOURCE / "docs/tenon.1").read_text().replace("\\-", "-")
        commands = re.findall(r"^  (\w+) ", tenon("--help"), re.MULTILINE)
        self.assertLessEqual({"devices", "bench", "tune"}, set(commands))
        self.assertEqual(completions(""), commands)
        listed = {}
        for command in commands:
            flags = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", tenon(command, "--help"), re.MULTILINE)
            self.assertEqual(flags[:3], ["--device", "--json", "--help"])
            self.assertEqual(completions(command, "--"), flags)
            section = re.search(rf"^\.SS tenon {command}\b(.*?)^\.S[SH]", manual, re.MULTILINE | re.DOTALL)[1]
            listed[command] = re.findall(r"^\.TP\n.*?(--[\w-]+)", section, re.MULTILINE)
            shared = listed["solve"][listed["solve"].index("--precond") :] if command == "eigen" else []
            self.assertEqual(listed[command] + shared, flags[3:])
        self.assertEqual(completions("bench", "--device", "ho"), ["host"])
        self.assertEqual(completions("solve", "--method", "c"), ["cg", "cr", "chebyshev", "cocg"])
        self.assertEqual(completions("solve", "--precond", "=", "i"), ["ilu", "ic", "ilut"])

    def test_manual_page_repeats_the_table_of_variables(self):
        """docs/command.md is the source. After a change there, paste the section that this test expects."""
        table = (SOURCE / "docs/command.md").read_text().split("| variable | effect |")[1]
        rows = re.findall(r"^\| `([A-Z_]+)(=\d)?` \| (.*) \|$", table, re.MULTILINE)
        section = ".SH ENVIRONMENT\n"
        for name, value, effect in rows:
            plain = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", effect).replace("`", "")
            section += f".TP\n.B {name}{value}\n{plain[0].upper()}{plain[1:]}.\n"
        self.assertTrue(f"{section}.SH " in (SOURCE / "docs/tenon.1").read_text(), f"docs/tenon.1 needs:\n{section}")
        code = "".join(path.read_text() for path in SOURCE.glob("src/**/*.c"))
        self.assertLessEqual(set(re.findall(r'getenv\("(TENON_\w+)"', code)), {name for name, _, _ in rows})


@unittest.skipUnless(ON_HOST, "tables load as f64, and the device makes no other difference")
class Tables(unittest.TestCase):
    def test_columns_and_empty_rows(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "a:b.csv")
            path.write_text("day,x,y\n2024-01-05,1,2\n,,\n2024-01-06,3,4\n")
            words = ["eval", "--json", "x + y", f"x={path}", f"y={path}:-1", "--columns", "x"]
            done = subprocess.run([COMMAND, *words], capture_output=True, text=True, check=True)
            self.assertEqual(json.loads(done.stdout)["data"], [3, 7])
            self.assertRegex(done.stderr, "skipped 1 empty row .*--keep-empty-rows")
            self.assertEqual(json.loads(tenon(*words, "--keep-empty-rows"))["data"], [3, "nan", 7])
            self.assertIn("pick the other columns", tenon("eval", "x", f"x={path}", status=1))


class Devices(unittest.TestCase):
    def test_lists_host_first_and_one_default(self):
        devices = json.loads(tenon("devices", "--json"))["devices"]
        self.assertEqual(devices[0]["spec"], "host")
        (default,) = (device for device in devices if device["default"])
        self.assertEqual(default["kind"] == "host", ON_HOST)
        self.assertGreater(default["compute_units"], 0)
        self.assertEqual(default["vector_widths"].get("f32", 0) > 0, not ON_HOST)
        self.assertLessEqual(default["max_buffer_bytes"], default["memory_bytes"])
        self.assertIn(f"{default['name']}  (default)", tenon("devices"))
        self.assertEqual(len(json.loads(tenon("devices", "--json", "--device", "host"))["devices"]), 1)

    def without_drivers(self, libraries):
        with tempfile.TemporaryDirectory() as folder:
            for name in libraries:  # any shared library will do, under a driver's name
                Path(folder, name).symlink_to(Path(os.environ["TENON_LIBRARY"]).resolve())
            path = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
            hidden = {"OCL_ICD_VENDORS": folder, "OCL_ICD_FILENAMES": "", "TENON_DEVICE": "auto"}
            listing = json.loads(tenon("devices", "--json", LD_LIBRARY_PATH=path, **hidden))
        self.assertEqual([(device["spec"], device["default"]) for device in listing["devices"]], [("host", True)])
        if "built without OpenCL" in listing["advice"]:
            self.skipTest("built without OpenCL")
        return listing["advice"]

    def test_names_the_packages(self):
        advice = self.without_drivers([])
        if "is installed" in advice:
            self.skipTest("this machine has a GPU's driver")
        for package in ("nvidia-opencl-icd", "mesa-opencl-icd", "intel-opencl-icd", "pocl-opencl-icd"):
            self.assertIn(package, advice)

    def test_explains_a_driver_that_is_not_registered(self):
        if any("libamdocl64" in path.read_text() for path in Path("/etc/OpenCL/vendors").glob("*.icd")):
            self.skipTest("AMD's driver is registered here")
        advice = self.without_drivers(["libamdocl64.so"])
        self.assertIn("installed but not registered", advice)
        self.assertIn("echo libamdocl64.so | sudo tee /etc/OpenCL/vendors/amdocl64.icd", advice)


class Speed(unittest.TestCase):
    @unittest.skipUnless(THOROUGH, "it compiles some twenty kernels; set TENON_TEST_FULL=1")
    def test_bench_reports_shares_of_the_ceilings(self):
        report = json.loads(tenon("bench", "--quick", "--json"))
        ceilings = {row["name"]: row for row in report["ceilings"]}
        self.assertLessEqual({"copy", "launch", "upload", "download, pinned"}, ceilings.keys())
        (total,) = (row for row in report["kernels"] if row["name"] == "sum")
        self.assertAlmostEqual(total["share"], total["bytes_per_second"] / ceilings["copy"]["bytes_per_second"])

    @unittest.skipUnless(ON_HOST, "only host has no parameters")
    def test_host_has_nothing_to_tune(self):
        self.assertIn("nothing to tune", tenon("tune"))

    @unittest.skipIf(ON_HOST, "host has no parameters")
    def test_tune_stores_a_profile(self):
        with tempfile.TemporaryDirectory() as folder:
            cache = {"XDG_CACHE_HOME": folder, "POCL_CACHE_DIR": os.environ.get("POCL_CACHE_DIR", folder)}
            report = json.loads(tenon("tune", "--quick", "--json", "--only", "transpose_tile", **cache))
            (outcome,) = report["parameters"]
            self.assertEqual((report["complete"], report["rejected"]), (True, 0))
            self.assertGreater(report["tried"], 1)
            profile = Path(report["profile"])
            changed = {"transpose_tile": outcome["value"]} if outcome["value"] != outcome["before"] else {}
            self.assertEqual(json.loads(profile.read_text())["parameters"], changed)

            profile.write_text('{"version": 1, "parameters": {"map_group": 64}}')
            self.assertIn("time limit stopped the search after 0 of", tenon("tune", "--time-limit", "0", **cache))
            self.assertEqual(json.loads(profile.read_text())["parameters"], {"map_group": 64})
            tenon("tune", "--reset", **cache)
            self.assertEqual(json.loads(profile.read_text())["parameters"], {})
            self.assertIn("no parameter", tenon("tune", "--only", "nothing", status=2, **cache))


unittest.main()
