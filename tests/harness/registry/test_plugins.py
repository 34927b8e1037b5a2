"""Discovery through entry points."""

import json
import subprocess
import sys

import pytest

import cabinbench
import kit

OFFER = """
import cabinbench
@cabinbench.hookimpl
def {hook}(register):
    register({name!r}, {target!r})
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def install(package, source):
        (tmp_path / f"{package}.py").write_text(source)
        info = tmp_path / f"{package}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[cabinbench]\n{package} = {package}\n")

    return install


def offer(name, target="sklearn.svm:LinearSVC", hook="register_classifiers"):
    return OFFER.format(name=name, target=target, hook=hook)


def test_broken_plugins_are_listed_and_the_others_work(tmp_path, install):
    install("a_crashes", "raise RuntimeError('no licence server')")
    install("a_typo", offer("typo", hook="register_clasifiers"))
    install("a_dangles", offer("dangling", "absent_module:Model"))
    install("z_fine", offer("linear"))
    problems = {record["name"]: record["problem"] for record in cabinbench.components("classifier")}
    assert "no licence server" in problems["a_crashes"]
    assert "register_clasifiers" in problems["a_typo"]
    assert "absent_module" in problems["dangling"]
    assert problems["linear"] is None
    dataset = kit.drivers(tmp_path / "d.csv")
    board = cabinbench.run(dataset=dataset, classifier="linear", out=tmp_path / "o", jobs=0)
    assert board["macro_f1"][0] > 0.5
    with pytest.raises(cabinbench.InputError, match="a_crashes is broken"):
        cabinbench.dry_run(dataset=dataset, classifier="licensed")


def test_a_name_clash_is_reported_and_never_settled_in_silence(tmp_path, install):
    install("rival", offer("knn"))
    clashing = [r["package"] for r in cabinbench.components("classifier") if r["problem"]]
    assert sorted(clashing) == ["cabinbench", "rival"]
    with pytest.raises(cabinbench.InputError, match=r"registered by cabinbench .* and rival"):
        cabinbench.dry_run(dataset=kit.drivers(tmp_path / "d.csv"), classifier="knn")


def test_every_built_in_is_described():
    listed = json.loads(kit.cli("list", "--format", "json").stdout)
    assert [record for record in listed if record["problem"] or not record["summary"]] == []
    (knn,) = (record for record in listed if record["name"] == "knn")
    assert knn["parameters"]["n_neighbors"] == 5
    assert knn["space"]["n_neighbors"] == "1..50 (log)"


def test_registering_imports_nothing_heavy():
    script = (
        "import sys, cabinbench.cli; from cabinbench.registry.discovery import Registry;"
        "assert Registry().entries;"
        "print(*{'numpy', 'pandas', 'sklearn', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_kernel_methods_on_the_cpu_do_not_wait_for_torch(tmp_path):
    script = (
        "import sys, cabinbench;"
        "cabinbench.run(dataset='distraction_sim[drivers=2,seconds=20]', adapter='tca', jobs=0,"
        f"classifier=['svm', 'lssvm', 'gpc'], folds=2, device='cpu', out={str(tmp_path)!r});"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"
