"""tools/check_layers.py, on small trees."""
import subprocess
import sys

import pytest

from tests.support.servers import ROOT


@pytest.mark.parametrize("files, complaints", [
    ({"ds/a.c": ["ds/a.h", "ds/b.h"], "ds/b.h": ["base/c.h"], "ds/d.c": ["ds/a.h", "ds/b.h"]}, []),
    ({"base/a.c": ["ds/b.h"]}, ["src/base/a.c:1: base may not include ds/b.h"]),
    ({"ds/a.c": ["ds/../io/b.h"]}, ["src/ds/a.c:1: ds may not include ds/../io/b.h"]),
    ({"odd/a.c": []}, ["src/odd/a.c: odd is not a known layer"]),
    ({"ds/a.c": ["ds/a.h", "ds/b.h"], "ds/b.h": ["ds/in/c.h"], "ds/in/c.c": ["ds/a.h"],
      "io/a.c": ["io/b.h"], "io/b.c": ["io/a.h"]},
     ["a circle of modules: ds/a -> ds/b -> ds/in/c -> ds/a "
      "(src/ds/a.c:2, src/ds/b.h:1, src/ds/in/c.c:1)",
      "a circle of modules: io/a -> io/b -> io/a (src/io/a.c:1, src/io/b.c:1)"]),
])
def test_the_checker_names_what_is_wrong(tmp_path, files, complaints):
    for name, headers in files.items():
        path = tmp_path / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f'#include "{header}"\n' for header in headers))
    result = subprocess.run([sys.executable, ROOT / "tools/check_layers.py"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert sorted(result.stderr.splitlines()) == complaints
    assert result.returncode == bool(complaints)
