"""The form for a user's own results, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.test_user_files import upload_file

TABLE = "Accuracy on the test set\nKnoten,GA,DE\n" + "".join(
    f"{size},0.{70 + run},0.{80 + run}5\n" for size in (15, 32) for run in (3, 1, 4, 2, 6, 5)
)


@pytest.mark.slow
def test_upload_form_ambiguous_table_asks_for_column_and_direction(open_link, server, store):
    page = open_link("compare")
    page.get_by_role("button", name="Your results").click()
    upload_file(page, "r.csv", TABLE)
    dialog = page.get_by_role("dialog")
    submit = dialog.get_by_role("button", name="Compare", exact=True)
    expect(dialog.get_by_text("'Knoten' may not hold an algorithm's results")).to_be_visible()
    dialog.get_by_role("combobox", name="Problem columns").click()
    page.get_by_role("option", name="Knoten").click()
    page.keyboard.press("Tab")
    expect(dialog.get_by_text("suggests that higher values may be better")).to_be_visible()
    expect(submit).to_be_disabled()
    dialog.get_by_text("higher", exact=True).click()
    submit.click()
    expect(page.get_by_text("Repeat or save this result")).to_be_visible()
    expect(dialog).to_be_hidden()
    data = store.get_final_result(store.list_jobs()[0])
    assert list(data["settings"]) == ["GA", "DE"]
    assert {name: problem["maximise"] for name, problem in data["problems"].items()} == {
        "Knoten 15": True,
        "Knoten 32": True,
    }
    assert "Traceback" not in server.read_log()
