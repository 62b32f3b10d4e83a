import pytest
from pydantic import Field

from daq_service.errors import InputError
from daq_service.settings.document import load_document
from daq_service.settings.yaml_tree import read_tree
from rigwatch_drivers.settings import RelativePath, Section


class Part(Section):
    label: str = ""
    max_speed_rpm: float = Field(1.0, gt=0)


class Document(Section):
    name: str
    part: Part = Part()
    parts: tuple[Part, ...] = ()
    file: RelativePath | None = None


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "rig.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_document(path, Document)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "name: a\npart:\n  max_speed: 3\n",
            "rig.yaml:3: part.max_speed: unknown key; did you mean max_speed_rpm?",
        ),
        ("name: a\nparts:\n- {}\n- {lable: x}\n", "rig.yaml:4: parts[1].lable: unknown key; did"),
        ("name: a\npart: {}\nname: b\n", "rig.yaml:3: name: repeated key, first on line 1"),
        ("part: {}\n", "name: missing"),
        ("name: a\npart:\n  max_speed_rpm: -1\n", "rig.yaml:3: part.max_speed_rpm: should be gre"),
        ("name: a\npart:\n  max_speed_rpm: 1,5\n", "should be a valid number"),
        ("name: a\npart:\n  max_speed_rpm: 1:30\n", "should be a valid number"),
        ("name: a\npart:\n  max_speed_rpm: nan\n", "finite"),
        ("name: a\npart:\n\tlabel: x\n", "rig.yaml:3: not valid YAML"),
        ("name: a\nparts: [480, 1,200]\n", "rig.yaml:2: 1,200 may be one number or two"),
        ("name: ä\nparts: [0, 12,5, 25]\n", "12,5 may be one number or two"),
        ("name: a\npart: {max_speed_rpm: 2,5}\n", "rig.yaml:2: '5' is not `key: value`"),
        ("name: a\npart: {label: Fit it, then wait}\n", "put quotes around text that holds a"),
        ("name: a\npart: {label:x}\n", "put a space after each colon"),
        ('name: a\nfile: "C:\\Users\\me"\n', "backslashes in single quotes"),
        ("name: a\n---\nname: b\n", "a second document"),
        ("name: !!python/object/apply:os.getcwd []\n", "has no meaning here"),
        ("name: &a [*a]\n", "*a is not defined"),
        ("", "no `key: value` lines"),
        ("name: caf\xe9\n".encode("latin-1"), "not UTF-8"),
        ("name: " + "[" * 40, "levels deep"),
        ("name: " + "[" * 100_000, "nest"),
        ("name: a\n" + "# filler\n" * 500_000, "larger than"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_fault_is_named_with_its_place(load, text, message):
    with pytest.raises(InputError) as caught:
        load(text)
    assert message in str(caught.value)


def test_aliases_cannot_multiply_without_bound(load):
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="expands to more than"):
        load("\n".join(lines))


@pytest.mark.parametrize("typed", ["no", "007", "1.10", "1e3", "true", "2027-01-02", "12:30"])
def test_text_stays_as_it_was_typed(load, typed):
    assert load(f"name: {typed}\n").name == typed


@pytest.mark.parametrize(("typed", "value"), [("010", 10), ("1e3", 1000), ("'12.5'", 12.5)])
def test_numbers_mean_what_they_look_like(load, typed, value):
    assert load(f"name: a\npart: {{max_speed_rpm: {typed}}}\n").part.max_speed_rpm == value


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_reads_the_same(load, encoding):
    text = "name: Prüfstand\npart:\n  label: x\n"
    assert load(text.replace("\n", "\r\n").encode(encoding)) == load(text)


def test_merged_keys_can_be_overridden(load):
    document = load("name: a\npart: &p {label: x, max_speed_rpm: 2}\nparts: [{<<: *p, label: y}]")
    assert document.parts == (Part(label="y", max_speed_rpm=2),)


def test_paths_are_relative_to_the_file(load, tmp_path):
    assert load("name: a\nfile: sub/x.csv\n").file == tmp_path / "sub" / "x.csv"


@pytest.mark.parametrize("typed", ["[480,720,900]", "[480, 720, 900]", "[ 480 ,720,\n  900 ]"])
def test_a_list_with_one_kind_of_comma_is_clear(tmp_path, typed):
    (tmp_path / "x.yaml").write_text(f"speeds: {typed}\nother: {{empty: , b: 1}}\n")
    assert read_tree(tmp_path / "x.yaml").value() == {
        "speeds": [480, 720, 900],
        "other": {"empty": None, "b": 1},
    }
