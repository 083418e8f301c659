"""Lookup of a tuning job's best setting by job id."""

import json
import re
from collections.abc import Sequence

from evolab.algorithms.ga_setting import make_setting
from evolab.errors import InputError
from evolab.experiments.named_setting import NamedSetting
from evolab.jobs.store import Store
from evolab.json_types import Json


def resolve_setting(store: Store, text: str) -> str:
    """Return the best setting of job `text`, labelled `text`. Return `text` unchanged if it is not a job id."""
    setting = _find_best_setting(store, text, ["tune"])
    return text if setting is None else NamedSetting(text, make_setting(setting)).text


def resolve_user_setting(store: Store, text: str) -> str:
    """Like `resolve_setting`, for a tuning of a user's target. The setting is returned as JSON."""
    setting = _find_best_setting(store, text, ["own-tune", "saved-tune"])
    return text if setting is None else json.dumps({text: setting})


def _find_best_setting(store: Store, text: str, kinds: Sequence[str]) -> Json | None:
    """Return the winner of the finished job `text`, which must be of one of `kinds`, or None if it is no job id."""
    if not re.fullmatch(r"[0-9a-f]{4,12}", text):
        return None
    job = store.get_job(text)
    if job.kind not in kinds or job.state != "done":
        raise InputError(
            f"Job {job.id} has no setting to give: it is a {job.kind} job, and {job.state}. Name a finished tuning."
        )
    setting: Json = store.get_final_result(job)["best"]["parameters"]
    return setting
