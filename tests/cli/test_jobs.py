"""Listing, deleting and restoring jobs."""

import dataclasses

import pytest
from click.testing import CliRunner

from evolab.cli import job_storage, main
from evolab.experiments.run import RunSpec
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.jobs.corruption import corrupt_record

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)


def test_delete_without_terminal_skips_prompt_and_is_restorable(store):
    job = store.add_job(SPEC)
    assert f"evolab jobs restore {job.id}" in invoke_command(f"jobs delete {job.id[:4]}").stdout
    assert [entry["id"] for entry in invoke_json("jobs bin")["jobs"]] == [job.id]
    assert job.id in invoke_command("jobs bin").stdout
    assert (invoke_json(f"jobs restore {job.id}"), store.list_jobs()) == ({"restored": job.id}, [job])
    assert invoke_json(f"jobs delete {job.id}") == {"deleted": job.id}
    assert invoke_json("jobs empty-bin") == {"removed": 1}
    assert "The bin holds no job" in invoke_expecting_input_error(f"jobs restore {job.id}")


@pytest.mark.parametrize(
    ("options", "stdin_text", "remaining_count"),
    [([], "\n", 1), ([], "y\n", 0), (["--yes"], "", 0), (["--json"], "", 0)],
)
def test_delete_in_terminal_prompts_first(store, monkeypatch, options, stdin_text, remaining_count):
    monkeypatch.setattr(job_storage, "_is_terminal", lambda: True)
    result = CliRunner().invoke(main, ["jobs", "delete", store.add_job(SPEC).id, *options], input=stdin_text)
    assert (result.exit_code, len(store.list_jobs())) == (remaining_count, remaining_count)


def test_list_to_pipe_prints_all_jobs_and_find_filters(store, home):
    with store.transaction():
        ids = [store.add_job(dataclasses.replace(SPEC, seed=seed)).id for seed in range(250)]
    corrupt_record(home, f"job/{ids[0]}")
    assert [line.split()[0] for line in invoke_command("jobs").stdout.splitlines()[4:]] == ids[::-1]
    assert [job["id"] for job in invoke_json(f"jobs --find 'SPHERE {ids[7]}'")["jobs"]] == [ids[7]]
    assert [job["id"] for job in invoke_json("jobs --find damaged")["jobs"]] == ids[:1]
    assert "record is damaged" in invoke_command(f"jobs show {ids[0]}").stdout
    assert "No job matches" in invoke_command("jobs --find ackley").stdout
