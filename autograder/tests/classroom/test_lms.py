"""Downloads, rosters and sheets as LMSs write them and people save them. The class is synthetic."""

import io
import json
import zipfile
from pathlib import PurePosixPath

import pytest
from nbgrader.api import Gradebook

from tensorschool.classroom import archives, downloads, sheets
from tensorschool.classroom.deadlines import set_deadline
from tensorschool.classroom.exporting import export
from tensorschool.classroom.importing import import_download
from tensorschool.classroom.people import Roster, people_on
from tensorschool.classroom.report import report
from tensorschool.classroom.setup import init
from tensorschool.errors import Refusal
from tensorschool.gradebook.course import Course
from tensorschool.grading.feedback import write_feedback
from tiny_course import CHAPTER, FULL, REPOSITORY, RIGHT, Work, configure, grade, run, scores

CANVAS = (
    f"Student,ID,SIS User ID,SIS Login ID,Section,Essay (7),{CHAPTER} (42),Current Score\r\n"
    ",,,,,,Manual Posting,\r\n"
    "    Points Possible,,,,,10.00,14.00,(read only)\r\n"
    '"Núñez, Ana",11,0071,ana,A,9.50,,95.00\r\n'
    '"Núñez, Ana",12,0072,ana2,A,8.00,,80.00\r\n'
    '"=1+1, <b>Cy</b>",13,0073,cy,A,EX,,\r\n'
)
MOODLE = (
    "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (submission)\n"
    'Participant 501,王 伟,wei@example.org,Submitted,,100.00,"Friday, 12 March 2027, 4:59 PM"\n'
    'Participant 502,Zoë Ex,zoe@example.org,Submitted,,100.00,"Saturday, 13 March 2027, 6:00 PM"\n'
    "Participant 503,No Show,no@example.org,No submission,,100.00,-\n"
)


def sheet(tmp_path, text, encoding="utf-8"):
    (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
    return sheets.read(tmp_path / "sheet.csv")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def bring_in(course, files, listed=None):
    (course / "download.zip").write_bytes(zipped(files))
    return import_download(Course.open(course), CHAPTER, course / "download.zip", listed)


@pytest.fixture(scope="module")
def lessons(new_course):
    course = new_course()
    right, blank = Work(course, "right"), Work(course, "blank", {})
    second = (right.folder / "second.ipynb").read_bytes()
    return right.path.read_bytes(), second, blank.path.read_bytes()


def test_the_canvas_route(course, lessons):
    first, second, blank = lessons
    configure(course, late_percent_per_day=20)
    (course / "sheet.csv").write_text(CANVAS, "utf-8-sig", newline="")
    files = {
        "núñezana_11_902_first-1.ipynb": first,
        "núñezana_11_900_first.ipynb": blank,
        "núñezana_11_901_second.ipynb": second,
        "núñezana_LATE_12_903_work.zip": zipped({"x/first.ipynb": first, "x/second.ipynb": second}),
        "stranger_99_904_first.ipynb": first,
        "notes.txt": b"",
    }
    (course / "download.zip").write_bytes(zipped(files))
    run(course, "tensorschool", "handout", CHAPTER)
    assert f"{CHAPTER}/first.checks" in zipfile.ZipFile(course / f"{CHAPTER}.zip").namelist()
    said = run(course, "tensorschool", "import", CHAPTER, "download.zip", "--sheet", "sheet.csv")
    for words in (
        "Filed 2",
        "Late, says the LMS: ana2",
        "Nothing from cy",
        "stranger_99",
        "notes.txt",
    ):
        assert words in said
    grade(course)
    run(course, "tensorschool", "export", CHAPTER, "--sheet", "sheet.csv", "--output", "out.csv")
    filled = CANVAS.replace("9.50,,", "9.50,10.00,").replace("8.00,,", "8.00,8.00,")
    assert (course / "out.csv").read_bytes() == filled.encode("utf-8-sig")
    run(course, "tensorschool", "feedback", CHAPTER, "--zip", "back.zip")
    assert "núñezana_LATE_12_903_first.html" in zipfile.ZipFile(course / "back.zip").namelist()
    with Gradebook(f"sqlite:///{course}/gradebook.db") as gradebook:
        cy = gradebook.find_student("cy")
        assert (cy.last_name, cy.first_name) == ("1+1", "‹b›Cy‹/b›")
    older = bring_in(course, {"núñezana_11_900_first.ipynb": blank})
    assert older.filed == [] and "which is later" in older.notes[0]
    set_deadline(Course.open(course), CHAPTER, "none")
    bring_in(course, files, sheets.read(course / "sheet.csv"))
    grade(course)
    assert scores(course) == {"ana": FULL, "ana2": FULL}


def test_a_new_attempt_loses_no_lesson(course, lessons):
    first, second, blank = lessons
    bring_in(course, {"a_11_1_work.ipynb": blank, "a_11_2_second.ipynb": second})
    for filed in (["11"], []):
        assert bring_in(course, {"a_11_3_second.ipynb": first}).filed == filed
    assert bring_in(course, {"a_11_9_feedback.html": b"<p>"}).filed == []
    grade(course)
    assert scores(course) == {"11": FULL}
    outcome = bring_in(course, {"a_11_4_second.ipynb": blank})
    assert outcome.notes == ["11: kept earlier/second.ipynb from the earlier attempt."]
    grade(course)
    assert scores(course) == {"11": 1}


def test_a_new_attempt_loses_no_module_and_uses_no_stale_one(course, lessons):
    first, second, _ = lessons
    first = first.replace(b"x + x", b"x * __import__('helper').TWO")
    both = json.dumps({"cells": json.loads(first)["cells"] + json.loads(second)["cells"]})
    start = {"1_all.ipynb": both, "2_helper.py": "TWO = 2"}
    stale = start | {"2_helper.py": "TWO = 3"}
    attempts = {
        "11": (start, {"3_first.ipynb": first}),
        "12": (stale, {"3_helper-1.py": "TWO = 2", "4_first-1.ipynb": first}),
        "13": (stale, {"3_fix.zip": zipped({"helper.py": "TWO = 2", "first.ipynb": first})}),
    }
    for turn in (0, 1):
        sent = {
            f"a_{s}_{n}": data for s, pair in attempts.items() for n, data in pair[turn].items()
        }
        assert bring_in(course, sent).filed == list(attempts)
    grade(course)
    assert scores(course) == dict.fromkeys(attempts, FULL)


def test_lessons_sent_one_by_one_under_one_name_are_all_kept(course):
    init(course, REPOSITORY / "solutions" / "02-dimensions")
    sent = [path.read_bytes() for path in sorted(course.glob("release/02-dimensions/*.ipynb"))]
    for content in sent:
        (course / "d.zip").write_bytes(zipped({"ada/Untitled.ipynb": content}))
        import_download(Course.open(course), "02-dimensions", course / "d.zip", None)
    assert sorted(p.read_bytes() for p in course.glob("submitted/**/*.ipynb")) == sorted(sent)


def test_an_earlier_zip_of_folders_undoes_nothing(course, lessons):
    for day, content, filed in ((2, lessons[0], ["bo"]), (1, lessons[2], [])):
        files = {"bo/first.ipynb": content, "bo/timestamp.txt": f"2027-03-0{day} 12:00"}
        assert bring_in(course, files).filed == filed


def test_another_chapters_download_or_worksheet_is_refused(course, tmp_path, lessons):
    init(course, REPOSITORY / "solutions" / "00-start")
    (other,) = (path.read_bytes() for path in course.glob("release/00-start/*.ipynb"))
    files = {"a_11_1_x.ipynb": other, "b_12_2_x.ipynb": other, "c_13_3_x.ipynb": lessons[0]}
    with pytest.raises(Refusal, match="holds work on 00-start"):
        bring_in(course, files)
    assert not (course / "submitted").exists()
    files = {"a_11_1_x.ipynb": other, "b_12_2_x.ipynb": other, "b_12_3_y.ipynb": lessons[0]}
    assert bring_in(course, files).filed == ["11", "12"]
    files = {"王 伟_501_assignsubmission_file/first.ipynb": lessons[0]}
    bring_in(course, files, sheet(tmp_path, MOODLE))
    grade(course)
    wrong = sheet(tmp_path, MOODLE.replace("Participant 5", "Participant 6"))
    with pytest.raises(Refusal, match="participant numbers differ"):
        export(Course.open(course), CHAPTER, wrong, "", tmp_path / "out.csv")
    set_deadline(Course.open(course), CHAPTER, "2027-03-12")
    with pytest.raises(Refusal, match="Do you mean wei@example.org"):
        set_deadline(Course.open(course), CHAPTER, "2027-03-13", "wei")


def test_grades_from_before_a_check_changed_are_not_handed_on(course, tmp_path):
    def exported():
        export(Course.open(course), CHAPTER, sheet(tmp_path, "id\nada\n"), "", tmp_path / "out.csv")
        return (tmp_path / "out.csv").read_text().splitlines()[1]

    Work(course, "ada")
    grade(course)
    source = course / "source" / CHAPTER / "second.ipynb"
    notebook = json.loads(source.read_text().replace("# Second", "# Reworded"))
    source.write_text(json.dumps(notebook))
    assert exported() == "ada,5.00"
    notebook["cells"][-1]["metadata"]["nbgrader"] = {"points": 3}
    source.write_text(json.dumps(notebook))
    for handing_on in (exported, lambda: write_feedback(Course.open(course), CHAPTER)):
        with pytest.raises(Refusal, match="tensorschool grade"):
            handing_on()
    grade(course)
    assert exported() == "ada,7.00"


@pytest.mark.parametrize(
    "names",
    [
        ["ada/notebooks/first.ipynb"],
        [f"cy/{CHAPTER}/first.ipynb", "cy/data/x.csv"],
        ["bo/first.ipynb", "bo/utils/h.py", "bo/__pycache__/h.pyc"],
    ],
)
def test_a_zip_of_one_students_folder(course, names):
    with Course.open(course).gradebook() as gradebook:
        gradebook.add_student("ada")
    assert bring_in(course, dict.fromkeys(names, b"work")).filed == [names[0].split("/")[0]]


def test_a_chapter_with_capitals_is_not_taken_for_a_student():
    download = downloads.sort_out([PurePosixPath("ada/HW1/work/first.ipynb")], "HW1", [], set())
    assert list(download.bundles) == ["ada"]


@pytest.mark.parametrize("joint", ["/", "_/", "_"])
def test_moodle_names(course, tmp_path, joint):
    name = f"王 伟_501_assignsubmission_file{joint}my_first.ipynb"
    assert bring_in(course, {name: b"work"}, sheet(tmp_path, MOODLE)).filed == ["wei@example.org"]
    folder = course / "submitted" / "wei@example.org" / CHAPTER
    assert (folder / "my_first.ipynb").read_bytes() == b"work"
    assert (folder / "timestamp.txt").read_text() == "2027-03-12 15:59:00.000000 UTC"


def test_the_moodle_route_with_deadlines_and_a_report(course, tmp_path, lessons):
    first, second, _ = lessons
    configure(course, late_percent_per_day=10)
    opened = Course.open(course)
    files = {"王 伟_501_assignsubmission_file/first.ipynb": first.replace(b"x + x", b"x * x")}
    files |= {
        f"Zoë Example_502_assignsubmission_file/{n}.ipynb": d
        for n, d in (("first", first), ("second", second))
    }
    bring_in(course, files, sheet(tmp_path, MOODLE))
    assert "17:00 Europe/Berlin" in set_deadline(opened, CHAPTER, "2027-03-12 17:00")
    set_deadline(opened, CHAPTER, "2027-03-20", "no@example.org")
    grade(course)
    assert scores(course) == {"wei@example.org": 3, "zoe@example.org": 4, "no@example.org": 0}

    page = report(opened)
    for words in ("A known mistake in double.", "First › Arithmetic", "王 伟", "No Show", "2 days"):
        assert words in page
    assert "No readable second.ipynb" in page and "http" not in page.replace("http-equiv", "")

    set_deadline(opened, CHAPTER, "2027-03-13 18:00", "zoe@example.org")
    assert scores(course)["zoe@example.org"] == FULL
    german = (
        "ID;Vollständiger Name;E-Mail-Adresse;Status;Bewertung;Bestwertung\r\n"
        "Teilnehmer/in502;Zoë Example;zoe@example.org;Abgegeben;;100,00\r\n"
        ";;;;;\r\n"
        "Teilnehmer/in503;No Show;no@example.org;Keine Abgabe;;100,00\r\n"
    )
    with pytest.raises(Refusal, match="--column"):
        export(opened, CHAPTER, sheet(tmp_path, german, "cp1252"), "", tmp_path / "out.csv")
    told = export(
        opened, CHAPTER, sheet(tmp_path, german, "cp1252"), "bewertung", tmp_path / "out.csv"
    )
    assert (tmp_path / "out.csv").read_bytes() == german.replace("geben;;", "geben;71,43;").encode(
        "cp1252"
    )
    assert "Graded, but not on the sheet: wei@example.org." in told
    export(opened, CHAPTER, sheet(tmp_path, "id\nzoe@example.org\n"), "", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == f"id,{CHAPTER}\nzoe@example.org,5.00\n"


@pytest.mark.parametrize(
    ("names", "filed"),
    [
        (["a_11_501_lesson-1.ipynb", "a_11_502_lesson-2.ipynb"], ["11/lesson-1", "11/lesson-2"]),
        (["ada/hw_02_1_x.ipynb", "bo/hw_02_1_x.ipynb"], ["ada/hw_02_1_x", "bo/hw_02_1_x"]),
        (
            [
                "A_5_assignsubmission_file_x.ipynb",
                "E_6_assignsubmission_file_A_5_assignsubmission_file_x.ipynb",
            ],
            ["participant-5/x", "participant-6/A_5_assignsubmission_file_x"],
        ),
        (
            ["a_11_1_x.ipynb", "b_12_2_B_5_assignsubmission_file_x.ipynb"],
            ["11/x", "12/B_5_assignsubmission_file_x"],
        ),
    ],
)
def test_no_file_name_displaces_other_work(course, names, filed):
    bring_in(course, dict.fromkeys(names, b"work"))
    assert sorted(f"{p.parts[-3]}/{p.stem}" for p in course.glob("submitted/*/*/*")) == filed


def test_export_never_writes_a_doubtful_mark(course, tmp_path):
    def exported(text):
        told = export(Course.open(course), CHAPTER, sheet(tmp_path, text), "", tmp_path / "out.csv")
        return (tmp_path / "out.csv").read_text().splitlines()[1:], " ".join(told)

    Work(course, "ana")
    Work(course, "cy")
    grade(course)
    Work(course, "cy", {})
    rows, told = exported(
        "Student ID,Username,Name,Email,Grade,Year\nSTU1,ana,,,,2\nSTU2,cy,,,,2\n"
    )
    assert rows == ["STU1,ana,,,5.00,2", "STU2,cy,,,,2"]
    moved = f"ID,Section,Username,Student,{CHAPTER}\n,,,Points Possible,14\n1,A,ana,Ana,\n"
    assert exported(moved)[0][1] == "1,A,ana,Ana,10.00"
    moved = "Email address,Maximum Grade,Grade,Identifier,Username\n,70,,Participant 1,ana\n"
    assert exported(moved)[0] == [",70,50.00,Participant 1,ana"]
    assert "out of 7" in told and "not graded yet: cy" in told
    for text, words in (
        (CANVAS.replace("14.00", "0"), "not a positive number"),
        (CANVAS.replace("Essay", f"{CHAPTER} quiz").replace(f"{CHAPTER} (42)", "Lab"), "--column"),
        ("id,name,Grade\nana,Doe, Jane,\n", "more cells than the header"),
    ):
        with pytest.raises(Refusal, match=words):
            exported(text)


def test_times(course):
    for text, shown in (("2027-03-12", "23:59"), ("2027-03-12 17", "17:00")):
        assert shown in set_deadline(Course.open(course), CHAPTER, text)
    with pytest.raises(Refusal, match="clocks change"):
        set_deadline(Course.open(course), CHAPTER, "2027-03-28 02:30")


@pytest.mark.parametrize("around", ["", "class/"])
def test_folders_named_by_id(course, around):
    files = {f"{around}007/first.ipynb": b"a", f"{around}bo/{CHAPTER}/first.ipynb": b"b"}
    outcome = bring_in(course, files | {f"{around}=cmd/first.ipynb": b"", "__MACOSX/._x": b""})
    assert outcome.filed == ["007", "bo"] and len(outcome.unmatched) == 1
    assert (course / "submitted" / "bo" / CHAPTER / "first.ipynb").read_bytes() == b"b"
    assert bring_in(course, files | {f"{around}007/first.ipynb": b"new"}).filed == ["007"]
    assert [p.read_bytes() for p in course.glob(".tensorschool/replaced/**/*.ipynb")] == [b"a"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"ada/../../../x": b""}, "points outside"),
        ({"/tmp/x": b""}, "points outside"),
        ({"ada\\..\\..\\x": b""}, "points outside"),
        ({f"ada/{n}": b"" for n in range(10)}, "more than the limit"),
        ({"ada/x": bytes(2**21)}, "over the limit"),
    ],
)
def test_a_bad_zip_changes_nothing(course, monkeypatch, files, words):
    monkeypatch.setattr(archives, "MOST_FILES", 9)
    monkeypatch.setattr(archives, "MOST_MEGABYTES_EACH", 1)
    with pytest.raises(Refusal, match=words):
        bring_in(course, {"bo/first.ipynb": b""} | files)
    assert not (course / "submitted").exists()


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        ("id,name\n007,Zoë Müller\n", "utf-8-sig", "Zoë Müller"),
        ("ID;Name\r\n\r\n007;Zoë Müller\r\n;\r\n", "cp1252", "Zoë Müller"),
        ("Student ID\tName\r\n007\t王 伟\r\n", "utf-16", "王 伟"),
        ("student_id,name\n007,王 伟\n008,李 娜\n", "gbk", "王 伟"),
        ('sep=,\nClass list\n\n Id ,Name\r 007 ,"Müller, Zoë"\r', "utf-8", "Zoë Müller"),
        ("Last name|First name|Username\nO'Neil|José|007", "cp1252", "José O'Neil"),
    ],
)
def test_rosters_as_people_save_them(tmp_path, text, encoding, name):
    person = people_on(sheet(tmp_path, text, encoding))[0]
    assert (person.ids, str(person)) == (("007",), name)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name\nAda\n", "no column of ids"),
        ("id,id\n1,2\n", "more than one column"),
        ("id\nbo\nBo\n", "Rows 2 and 3"),
        ("id\n7\n", "leading zeros"),
        ("id\n1.23E+08\n", "rounded"),
        ("id\n../up\n", "cannot be an id"),
        ("id,email\n007,ada@example.org\n", "could be 007 or ada"),
        ('id,name\nbo,"Bo\ncy,Cy\n', "line 3"),
    ],
)
def test_an_ambiguous_roster_is_refused(course, tmp_path, text, words):
    with Course.open(course).gradebook() as gradebook:
        gradebook.add_student("007")
        gradebook.add_student("ada", email="ada@example.org")
        with pytest.raises(Refusal, match=words):
            Roster(gradebook).match(people_on(sheet(tmp_path, text)))


def test_collect_takes_resubmissions_and_no_links(course, tmp_path):
    from tensorschool.classroom.demo import exchange

    opened = Course.open(course)
    exchange(opened, "ReleaseAssignment", CHAPTER)
    exchange(opened, "FetchAssignment", CHAPTER, "ada", tmp_path)
    for text in ("first try", RIGHT["double"]):
        (tmp_path / CHAPTER / "first.ipynb").write_text(text)
        exchange(opened, "Submit", CHAPTER, "ada", tmp_path)
        latest = max(course.glob("exchange/*/inbound/ada+*"))
        (latest / "stolen.ipynb").symlink_to(course / "source" / CHAPTER / "first.ipynb")
        (latest.parent / f"junk+{CHAPTER}+not a time+x").mkdir(exist_ok=True)
        run(course, "nbgrader", "collect", CHAPTER)
        assert (course / "submitted" / "ada" / CHAPTER / "first.ipynb").read_text() == text
    assert not list(course.glob("submitted/**/stolen.ipynb"))
