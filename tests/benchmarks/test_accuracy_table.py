from benchmarks.accuracy import HEADER, MEASUREMENTS, PAGE, line, with_rows
from benchmarks.accuracy_rows import at_least


def test_one_measurement_replaces_its_own_rows_and_marks_a_miss():
    kept, old = "| tep | kept |", "| hit-auto | old |"
    page = "\n".join(["# Title", *HEADER, old, kept, "", "| hit-auto | in another table |", ""])
    new = line("hit-auto", at_least("data", "method", 0.9496, 95))
    assert new == "| hit-auto | data | method | 95.0 % | 95 %: **missed** |  |"
    assert with_rows(page, "hit-auto", [new]) == page.replace(old, new)


def test_the_page_has_every_measurement():
    page = PAGE.read_text("utf-8")
    assert [name for name in MEASUREMENTS if f"\n| {name} |" not in page] == []
