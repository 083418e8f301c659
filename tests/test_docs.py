import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCUMENT_TEXTS = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
EXAMPLES = {
    f"{path.name}-{index}": code
    for path, text in DOCUMENT_TEXTS.items()
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_docs_python_example_runs(name, capsys):
    exec(EXAMPLES[name], {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("path", DOCUMENT_TEXTS, ids=lambda path: path.name)
def test_docs_internal_links_resolve(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", DOCUMENT_TEXTS[path]):
        target = (path.parent / file).resolve() if file else path
        assert target.exists(), file
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", DOCUMENT_TEXTS[target], re.MULTILINE)
            ]
