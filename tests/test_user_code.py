import dataclasses
import sys

import pytest

from evolab.errors import EvolabError, InputError
from evolab.experiments.registry import SPEC_CLASSES
from evolab.experiments.spec import Spec, coerce_to_dataclass
from evolab.jobs.runner import run_job_to_completion
from evolab.manifest import load_manifest_entries, register_manifest_directories
from evolab.user_code import FunctionReference


@dataclasses.dataclass(frozen=True, kw_only=True)
class FunctionCallSpec(Spec):
    kind, title = "calling", "Calling"
    function: FunctionReference

    @property
    def sources(self):
        return [coerce_to_dataclass(FunctionReference, self.function)]

    def iter_arguments(self):
        return []

    def estimate_seconds(self, thread_count):
        return 0

    def run(self, context):
        return {"value": self.sources[0].load_function()()}


@pytest.fixture(autouse=True)
def isolate_global_state(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(SPEC_CLASSES, "calling", FunctionCallSpec)
    monkeypatch.setenv("EVOLAB_OFFER", "")


def write_function(directory, text):
    (directory / "mine.py").write_text(text)
    return FunctionReference.from_text(f"{directory / 'mine.py'}:f")


def test_load_function_imports_siblings_and_is_not_main(tmp_path):
    (tmp_path / "a_neighbour.py").write_text("VALUE = 3")
    text = "from a_neighbour import VALUE\ndef f(): return VALUE\nassert __name__ != '__main__'"
    assert write_function(tmp_path, text).load_function()() == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def g(): pass", "Choose from: g"),
        ("x = 1", "no function"),
        ("\n1 / 0", "line 2"),
        ("def", "Syntax"),
        ("lazy from no_such_module import f", "could not be loaded"),
    ],
)
def test_load_function_invalid_file_reports_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        write_function(tmp_path, text).load_function()


def test_user_code_job_ended_is_not_reused(tmp_path, store):
    value = tmp_path / "value"
    spec = FunctionCallSpec(
        function=write_function(tmp_path, f"import pathlib\nf = pathlib.Path({str(value)!r}).read_text")
    )
    with pytest.raises(FileNotFoundError):
        run_job_to_completion(store, spec)
    for text in "ab":
        value.write_text(text)
        assert store.get_final_result(run_job_to_completion(store, spec)) == {"value": text}
    assert [job.state for job in store.list_jobs()] == ["done", "done", "failed"]
    assert store.delete_job(store.list_jobs()[0].id).id != store.add_job(spec).id


def test_user_code_job_changed_file_is_not_resumed(tmp_path, store):
    job = store.add_job(FunctionCallSpec(function=write_function(tmp_path, "def f(): return 1")))
    assert (
        store.add_job(FunctionCallSpec(function=write_function(tmp_path, "def f(): return 1"))).id == job.id
    )
    assert (
        store.add_job(FunctionCallSpec(function=write_function(tmp_path, "def f(): return 2"))).id != job.id
    )
    with pytest.raises(EvolabError, match="has changed"):
        run_job_to_completion(store, job)


def test_manifest_directories_and_packages_load_without_execution(tmp_path):
    for directory in ("folder", "lab", "lab-1.dist-info"):
        (tmp_path / directory).mkdir()
    (tmp_path / "folder/evolab.toml").write_text('[problems.a]\nfunction = "a.py:f"\nbits = 8')
    (tmp_path / "lab/evolab.toml").write_text('[problems.b]\nfile = "b.cnf"\ndescription = "Hard"')
    (tmp_path / "lab/__init__.py").write_text("raise SystemExit")
    (tmp_path / "lab-1.dist-info/METADATA").write_text("Name: lab")
    (tmp_path / "lab-1.dist-info/entry_points.txt").write_text("[evolab.offers]\nlab = lab")
    sys.path.append(str(tmp_path))
    register_manifest_directories((tmp_path / "folder",))
    entries = load_manifest_entries("problems")
    assert entries["a"].options == {"function": str(tmp_path / "folder/a.py:f"), "bits": 8}
    assert (entries["b"].description, load_manifest_entries("targets")) == ("Hard", {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[target.a]", "Did you mean targets"),
        ("[targets]\na = 1", "a table of its own"),
        ("[targets.a]\nfunction = 'a.py:f'", "needs function and parameters, or else scenario"),
        ("[problems.a]\nfile = 3", "cannot be 3"),
        ("[", "not TOML"),
    ],
)
def test_manifest_invalid_structure_raises_input_error(tmp_path, text, message):
    (tmp_path / "evolab.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        register_manifest_directories((tmp_path,))
