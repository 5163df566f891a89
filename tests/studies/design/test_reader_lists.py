import pytest

from inference.errors import InputError
from studies.design.reader_lists import Invitee, read_reader_list
from studies.tables.write import write_xlsx

EXPECTED_INVITEES = [
    Invitee("Reader Öne", "one@example.org"),
    Invitee("Reader Two", "two@example.org"),
]
ROWS = [[invitee.name, invitee.email] for invitee in EXPECTED_INVITEES]


@pytest.mark.parametrize(
    "source",
    [
        "name,email\nReader Öne,one@example.org\nReader Two,two@example.org",
        "Readers 2027;\r\n\r\nE-Mail;NAME\r\nONE@example.org ;Reader Öne\r\n;\r\n"
        "two@example.org;Reader Two\r\n".encode("utf-8-sig"),
        "First name\tSurname\tEmail address\nReader\tÖne\tone@example.org\n"
        "Reader\tTwo\ttwo@example.org",
        "Reader Öne, one@example.org\n\nReader Two\ttwo@example.org\n",
        "one@example.org;Reader Öne\ntwo@example.org;Reader Two",
        '"Reader Öne" <one@example.org>; Reader Two <two@example.org>',
        "Reader Öne (mailto:one@example.org), Reader Two <Two@Example.org>,",
        "one@example.org, Reader Öne; two@example.org, Reader Two",
        "1. Reader Öne \u200bone@example.org\n2. Reader Two two@example.org.",
        "Name,Email\nReader Öne,Öne <one@example.org>\nReader Two,mailto:two@example.org",
        write_xlsx({"Readers": (["Name", "Email"], ROWS)}),
        write_xlsx({"Readers": (ROWS[0], ROWS[1:])}),
    ],
    ids=range(12),
)
def test_a_list_reads_the_same_however_it_was_saved(source):
    assert read_reader_list(source) == EXPECTED_INVITEES


def test_reader_list_accepts_only_names_or_only_addresses():
    assert read_reader_list("Reader A\nReader B") == [Invitee("Reader A"), Invitee("Reader B")]
    assert read_reader_list("First name,Last name\nReader,A") == [Invitee("Reader A")]
    assert read_reader_list("Name\n---\nReader\u200cA\n```") == [Invitee("Reader\u200cA")]
    assert read_reader_list("a@example.org b@example.org") == [
        Invitee(email="a@example.org"),
        Invitee(email="b@example.org"),
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("name,email\nA,a@example.org\nB,b at example.org", "Row 3: “b at example.org” is not"),
        ("a@example.org\nb.example.org", "Row 2: “b.example.org” has no email address"),
        ("name,contact\nA,a@example.org", "Head the column"),
        ("A a@example.org B b@example.org C", "Row 1: whose name is whose"),
        ("name,email\n", "no rows"),
        ("a\n" * 6000, "at most 5,000"),
    ],
    ids=range(6),
)
def test_ambiguous_reader_list_is_refused_with_its_row(source, cause):
    with pytest.raises(InputError, match=cause):
        read_reader_list(source)
