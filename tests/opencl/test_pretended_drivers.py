"""The self-check and the advice, on drivers that pretended_driver.c makes of the real one."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

FULL = os.environ.get("TENON_TEST_FULL") == "1"
DEVICE, CACHE = os.environ["TENON_DEVICE"], Path(os.environ["XDG_CACHE_HOME"])
MAPS, TRANSPOSES = "void map(", "void transpose("


def real_vendor():
    listing = subprocess.check_output([os.environ["TENON_COMMAND"], "devices", "--json", "--device", DEVICE])
    return json.loads(listing)["devices"][0]["vendor"]


HAS_FAULTS = real_vendor() in ("Mesa", "Intel(R) Corporation")  # docs/devices.md lists them


class Pretence(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.verdicts = Path(folder.name, "tenon")
        self.environment = os.environ | {
            "LD_PRELOAD": f"{os.environ['TENON_BUILD']}/libpretended_driver.so",
            "XDG_CACHE_HOME": folder.name,
            "POCL_CACHE_DIR": str(CACHE / "pocl/kcache"),
            "MESA_SHADER_CACHE_DIR": str(CACHE),
            "TENON_PROGRAM_CACHE": "0",
            "TENON_VENDOR_PATHS": "0",
            "TENON_DEVICE": "auto",
            "PRETEND_GPU": "1",
            "PRETEND_PLATFORM": "Unheard-of",
            "PRETEND_DRIVER": "1.0",
        }
        if not FULL:
            self.environment["PRETEND_THRIFTY"] = "1"

    def tenon(self, *words, status=0, **changes):
        environment = {name: value for name, value in (self.environment | changes).items() if value is not None}
        done = subprocess.run([os.environ["TENON_COMMAND"], *words], env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done


@unittest.skipUnless(HAS_FAULTS, "the real driver has no fault that the check looks for")
class RealFault(Pretence):
    def test_the_check_finds_it_under_another_name(self):
        done = self.tenon("eval", "sum(arange(1001.0))", "--device", DEVICE, PRETEND_THRIFTY=None)
        self.assertEqual(done.stdout, "500500.0\n")
        self.assertEqual(json.loads(next(self.verdicts.iterdir()).read_text())["caution"], 1)


@unittest.skipIf(HAS_FAULTS, "under another name this driver gets more wrong than is pretended")
class SelfCheck(Pretence):
    def test_a_driver_that_miscompiles_is_refused(self):
        self.environment["PRETEND_BREAKS"] = MAPS
        unchecked = self.tenon("eval", "arange(5000)", TENON_SELF_CHECK="0").stdout
        self.assertNotIn("4999", unchecked)

        fallen_back = self.tenon("eval", "arange(5000)")
        self.assertIn("4999", fallen_back.stdout)
        self.assertRegex(fallen_back.stderr, r"runs on host: .* driver 1\.0, failed the self-check \(element-wise: ")
        self.assertIn("self-check", self.tenon("eval", "1", "--device", "gpu", status=1).stderr)
        devices = json.loads(self.tenon("devices", "--json").stdout)["devices"]
        self.assertEqual([device["spec"] for device in devices if device["default"]], ["host"])
        self.assertIn("failed the self-check", self.tenon("devices", "--device", "gpu").stdout)

    def test_a_verdict_holds_until_the_driver_changes_or_is_checked_again(self):
        explicit = ("eval", "1", "--device", DEVICE)
        self.tenon(*explicit, status=1, PRETEND_BREAKS=MAPS)
        self.assertIn("self-check", self.tenon(*explicit, status=1).stderr)
        self.assertIn("driver 1.1", self.tenon(*explicit, status=1, PRETEND_BREAKS=MAPS, PRETEND_DRIVER="1.1").stderr)
        self.assertEqual(len(list(self.verdicts.iterdir())), 2)

        report = self.tenon("devices", "--check", "--device", DEVICE).stdout
        self.assertRegex(report, r"(?s)^tenon \d.*driver +1\.0\n.*matmul +ok\n.*passed, with the usual kernels")
        self.tenon(*explicit, PRETEND_BREAKS=MAPS)

        for path in self.verdicts.iterdir():
            path.write_text('{"refused": false, "caution": 7, "problem": ""}')
        self.tenon(*explicit, status=1, PRETEND_BREAKS=MAPS)

    def test_a_safer_variant_takes_over(self):
        self.environment |= {"PRETEND_BREAKS": TRANSPOSES, "PRETEND_CURE": "end_block"}
        words = ["eval", "x.T * 16 + w"]
        for name, shape in ("x", (150, 270)), ("w", (270, 150)):
            path = self.verdicts.with_name(f"{name}.npy")
            self.tenon("eval", f"reshape(arange(40500.0), {shape})", "-o", path, "--device", "host")
            words.append(f"{name}={path}")
        right = self.tenon(*words, "--device", "host").stdout
        self.assertNotEqual(self.tenon(*words, TENON_SELF_CHECK="0").stdout, right)
        for _ in "checked", "remembered":
            done = self.tenon(*words, "--device", DEVICE)
            self.assertEqual((done.stdout, done.stderr), (right, ""))

    def test_the_report_names_what_failed(self):
        self.environment |= {"PRETEND_BREAKS": TRANSPOSES}
        report = json.loads(self.tenon("devices", "--check", "--json", "--device", DEVICE, status=1).stdout)
        check = report["devices"][0]["self_check"]
        self.assertEqual((check["passed"], check["variant"]), (False, None))
        failed = [(result["variant"], result["name"]) for result in check["results"] if result["outcome"] == "FAILED"]
        self.assertEqual(failed, [(variant, "transpose") for variant in ("usual", "split loops", "unoptimised")])

    def test_a_tested_driver_is_not_checked(self):
        if os.uname().machine != "x86_64":
            self.skipTest("no CPU's driver was tested on this architecture")
        self.environment |= {"PRETEND_BREAKS": MAPS, "PRETEND_PLATFORM": "rusticl", "PRETEND_DRIVER": "26.1.6"}
        self.tenon("eval", "1", "--device", "opencl", PRETEND_GPU=None)
        self.assertEqual(list(self.verdicts.iterdir()), [])
        self.tenon("eval", "1", "--device", "opencl", status=1)


class Advice(Pretence):
    def advice(self, **changes):
        return json.loads(self.tenon("devices", "--json", TENON_SELF_CHECK="0", **changes).stdout)["advice"]

    def test_says_why_a_device_is_left_out(self):
        advice = self.advice(PRETEND_PLATFORM="Clover", PRETEND_VERSION="OpenCL 1.1 Mesa 22.3.6")
        self.assertRegex(
            advice, r'"Clover" is left out: .* offers only OpenCL 1\.1 Mesa 22\.3\.6, and Tenon needs 1\.2'
        )

    def test_rusticl_must_be_told_to_offer_a_gpu(self):
        enabled = os.environ.get("RUSTICL_ENABLE")
        advice = self.advice(PRETEND_PLATFORM="rusticl", PRETEND_GPU=None)
        self.assertIn("export RUSTICL_ENABLE=radeonsi", advice)
        self.assertIn(f'now "{enabled}"' if enabled else "not set", advice)
        self.assertNotIn("mesa-opencl-icd", advice)
        self.assertNotIn("RUSTICL_ENABLE", self.advice(PRETEND_PLATFORM="rusticl"))


if __name__ == "__main__":
    unittest.main()
