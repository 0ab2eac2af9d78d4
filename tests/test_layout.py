from collections import Counter
from pathlib import Path

MOST_MODULES = 16


def test_no_folder_of_the_science_is_crowded():
    counts = Counter(path.parent.name for path in (Path(__file__).parents[1] / "models").rglob("*.py"))
    assert counts["scoring"] > 0
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}
