import json

from glasstree import lines


def test_a_line_torn_anywhere_costs_no_other(tmp_path):
    path, first, last = tmp_path / "a.jsonl", {"name": "é\n"}, {"rows": [1, 2]}
    lines.append(path, first, {"torn": 12})
    whole = path.read_bytes()
    for cut in range(1, 13):
        path.write_bytes(whole[:-cut])
        offset = lines.append(path, last)
        assert list(lines.read(path)) == [(1, first), (offset, last)]
        assert json.loads(path.read_bytes()[offset:]) == last
