"""`tenon tune` on a terminal, over a driver that gets one candidate wrong."""

import json
import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path

# Groups of 128 do nothing, which makes that candidate the fastest by far.
LAZY_DRIVER = """
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint n, const cl_event *after,
                              cl_event *event) {
    typeof(clEnqueueNDRangeKernel) *real = dlsym(RTLD_NEXT, __func__);
    return local && local[0] == 128 ? CL_SUCCESS : real(queue, kernel, rank, offset, global, local, n, after, event);
}
"""


class Tune(unittest.TestCase):
    def test_shows_progress_and_passes_over_a_wrong_candidate(self):
        with tempfile.TemporaryDirectory() as folder:
            driver = f"{folder}/lazy.so"
            compiler = ["cc", "-shared", "-fPIC", "-DCL_TARGET_OPENCL_VERSION=120", "-xc", "-", "-o", driver]
            subprocess.run(compiler, input=LAZY_DRIVER, text=True, check=True)
            changes = {"XDG_CACHE_HOME": folder, "LD_PRELOAD": driver, "ASAN_OPTIONS": "verify_asan_link_order=0"}
            screen, terminal = pty.openpty()
            command = [os.environ["TENON_COMMAND"], "tune", "--quick", "--json", "--only", "transpose_group"]
            report = json.loads(subprocess.check_output(command, stderr=terminal, env=os.environ | changes))
            shown = os.read(screen, 4096).decode()

            self.assertRegex(shown, r"#+\.+ 1/3 transpose_group")
            self.assertIn("passing over transpose_group = 128: a result is wrong", shown)
            self.assertEqual((report["tried"], report["rejected"]), (3, 1))
            stored = json.loads(Path(report["profile"]).read_text())["parameters"]
            self.assertNotEqual(stored.get("transpose_group"), 128)


unittest.main()
