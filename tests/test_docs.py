import re
import runpy

from support.engine import ROOT


def test_the_table_of_functions_is_what_the_code_says():
    """Run tools/list_functions.py if this fails. Names that only one version of NumPy has are let be."""
    tool = runpy.run_path(str(ROOT / "tools/list_functions.py"))
    texts = dict(section.split("\n", 1) for section in tool["PAGE"].read_text().split("\n## ")[1:])
    for title, kinds in tool["sections"]().items():
        rows = re.findall(r"\| (\w+) \| `(.*)` \|", texts[title])
        listed = {name: kind for kind, names in rows for name in names.split()}
        compared = [name for name in kinds if name in listed or kinds[name] == "Native"]
        assert compared
        assert {name: listed.get(name) for name in compared} == {name: kinds[name] for name in compared}
