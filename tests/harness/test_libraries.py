"""A plugin's distribution counts by its code, and any other by its version."""

from cabinbench import libraries


def test_every_package_of_a_plugins_distribution_is_its_code(tmp_path, monkeypatch):
    (about := tmp_path / "lab-0.1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: lab\nVersion: 0.1\n")
    (about / "entry_points.txt").write_text("[cabinbench]\nlab = lab\n")
    (about / "RECORD").write_text("lab.py,,\ntools.py,,\n")
    files = [tmp_path / f"{name}.py" for name in ("lab", "tools", "other")]
    for file in files:
        file.touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(libraries, "_plugin_packages", libraries._plugin_packages.__wrapped__)
    assert [libraries.is_library(str(file)) for file in files] == [False, False, True]
