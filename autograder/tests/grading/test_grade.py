"""Grading loses nothing, leaks nothing, and never passes its own faults off as zeros."""

import json
import os
import shutil
import signal
import subprocess
import time

import nbformat
import psutil
import pytest
from nbconvert import HTMLExporter
from nbgrader.api import Gradebook

from tensorschool.display.pages import markdown
from tensorschool.errors import Refusal
from tensorschool.gradebook.course import Course
from tensorschool.grading.feedback import write_feedback
from tiny_course import (
    CHAPTER,
    FULL,
    RIGHT,
    Work,
    command,
    exercise_cells,
    grade,
    result,
    run,
    scores,
)

SLOW = RIGHT | {"guess": "import time\ntime.sleep(0.3)\nguess = (3, 2)"}


def gradebook(course):
    return Gradebook(f"sqlite:///{course}/gradebook.db", course.name)


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_regrading_after_a_check_is_fixed_and_one_added_keeps_manual_work(course):
    added = exercise_cells("halve", "x / 2")
    work = Work(
        course, "ada", RIGHT | {"written_1": "Because.", "double": "double = lambda x: 3 * x"}
    )
    work.insert("halve = lambda x: 0.5 * x")
    work.save()
    Work(course, "bo")
    grade(course)
    assert scores(course) == {"ada": FULL - 1, "bo": FULL}
    with gradebook(course) as book:
        assert not book.find_submission(CHAPTER, "bo").needs_manual_grade
        written = book.find_grade("written_1", "first", CHAPTER, "ada")
        assert written.needs_manual_grade
        written.manual_score, written.needs_manual_grade = 1.5, False
        book.find_comment("written_1", "first", CHAPTER, "ada").manual_comment = "Say more."
        book.db.commit()
    assert grade(course).unchanged == ["ada", "bo"]

    source = course / "source" / CHAPTER / "first.ipynb"
    notebook = nbformat.reads(source.read_text().replace("torch.mul(x, 2)", "x * 3"), 4)
    notebook.cells += added
    nbformat.write(notebook, source)
    run(course, "nbgrader", "generate_assignment", CHAPTER, "--force")
    assert "halve" in (course / "release" / CHAPTER / "first.ipynb").read_text()
    assert grade(course, student="ada").graded == ["ada"]
    assert scores(course) == {"ada": FULL + 1 + 1.5, "bo": FULL}
    grade(course)
    assert scores(course) == {"ada": FULL + 1 + 1.5, "bo": FULL - 1}
    with gradebook(course) as book:
        assert book.find_comment("written_1", "first", CHAPTER, "ada").comment == "Say more."
        assert not book.find_submission(CHAPTER, "ada").needs_manual_grade

    Work(course, "ada", RIGHT | {"written_1": "Because."})
    assert grade(course).graded == ["ada"]
    with gradebook(course) as book:
        assert not book.find_submission(CHAPTER, "ada").needs_manual_grade

    Work(course, "ada", RIGHT | {"written_1": "Another answer."})
    grade(course)
    with gradebook(course) as book:
        written = book.find_grade("written_1", "first", CHAPTER, "ada")
        assert (written.manual_score, written.needs_manual_grade) == (1.5, True)

    notebook.cells = [cell for cell in notebook.cells if "model answer" not in cell.source]
    nbformat.write(notebook, source)
    with pytest.raises(Refusal, match="`written_1` is gone"):
        grade(course)


def test_editing_a_released_lesson_is_not_taken_for_the_students_work(course):
    Work(course, "ada")
    Work(course, "bo", RIGHT | {"written_1": "Because."})
    source = course / "source" / CHAPTER / "first.ipynb"
    notebook = nbformat.reads(
        source.read_text().replace("= 7", "= 8").replace("Why?", "Why so?"), 4
    )
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell("### BEGIN SOLUTION\n### END SOLUTION"))
    nbformat.write(notebook, source)
    grade(course)
    assert scores(course) == {"ada": FULL, "bo": FULL}
    written = [[n for n in result(course, s).answered if n not in RIGHT] for s in ("ada", "bo")]
    assert written == [[], ["written_1"]]


def test_a_flag_follows_the_work_and_the_instructor_has_the_last_word(course):
    def flagged(set_to=None):
        with gradebook(course) as book:
            notebook = book.find_submission_notebook("first", CHAPTER, "ada")
            notebook.flagged = notebook.flagged if set_to is None else set_to
            book.db.commit()
            return notebook.flagged

    Work(course, "ada").path.write_text("broken")
    grade(course)
    assert flagged()
    Work(course, "ada")
    grade(course)
    assert not flagged()
    flagged(True)
    grade(course, force=True)
    assert flagged()


def test_no_copy_of_a_solution_is_released(course):
    source = course / "source" / CHAPTER
    run(source, "jupytext", "--set-formats", "ipynb,py:percent", "first.ipynb")
    (source / "second.ipynb.bak").write_bytes((source / "second.ipynb").read_bytes())
    for kind in ("zip", "gztar"):
        shutil.move(shutil.make_archive(course / "backup", kind, source), source)
    (source / "data.csv").write_text("1,2")
    (source / "chapter.toml").write_text('files = ["*"]')
    said = run(course, "nbgrader", "generate_assignment", CHAPTER, "--force", code=1)
    assert "backup.tar.gz holds a solution" in said
    (source / "chapter.toml").write_text('files = ["*.csv"]')
    said = run(course, "nbgrader", "generate_assignment", CHAPTER, "--force")
    assert "backup.tar.gz, backup.zip, first.py, second.ipynb.bak." in said
    released = {path.name for path in (course / "release" / CHAPTER).iterdir()}
    assert released - {"first.ipynb", "first.checks", "second.ipynb", "second.checks"} == {
        "data.csv"
    }


def test_formulas_in_feedback_need_no_script():
    page = markdown(r"Take $e^{-z}$, $x^^$ and $$\frac{1}{2}$$")
    assert "<msup>" in page and "<mfrac>" in page and "<code>x^^</code>" in page


def test_a_killed_worker_costs_nobody_their_grade(course):
    def kill_one(done, total):
        if done == 1:
            children = psutil.Process().children()
            next(child for child in children if "popen_loky" in str(child.cmdline())).kill()

    students = [f"s{number}" for number in range(8)]
    for student in students:
        Work(course, student, SLOW)
    grade(course, advance=kill_one)
    assert scores(course) == dict.fromkeys(students, FULL)


def test_a_killed_run_resumes_and_two_runs_may_overlap(course):
    students = [f"s{number}" for number in range(14)]
    for student in students:
        Work(course, student, SLOW)
    grading = command("tensorschool", "grade", CHAPTER)
    with subprocess.Popen(grading, cwd=course, start_new_session=True) as first:
        wait_for(lambda: list(course.glob(f"autograded/*/{CHAPTER}/results.json")))
        os.killpg(first.pid, signal.SIGKILL)
    done = scores(course)
    assert set(done.values()) == {FULL} and len(done) < len(students)
    both = [subprocess.Popen(grading, cwd=course, stdout=subprocess.PIPE, text=True) for _ in "12"]
    said = sorted(process.communicate()[0] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert said[0] == "Graded 0; 14 already up to date.\n"
    assert scores(course) == dict.fromkeys(students, FULL)


def test_the_graders_own_fault_is_no_zero(course):
    Work(course, "ada")
    Work(course, "<b>")
    assert "No grade was recorded for <b>" in run(course, "tensorschool", "grade", CHAPTER, code=1)
    assert scores(course) == {"ada": FULL}
    source = course / "source" / CHAPTER / "first.ipynb"
    source.write_text(source.read_text().replace("torch.mul(x, 2)", "x.nonsense"))
    assert "the reference fails" in run(course, "tensorschool", "grade", CHAPTER, code=1)
    assert scores(course) == {"ada": FULL}


@pytest.mark.parametrize("file", ["nbgrader_config.py", "nbgrader_config.json"])
def test_a_broken_config_never_falls_back_to_stock_grading(course, tmp_path, file):
    work = Work(course, "ada")
    work.insert(f"open('{tmp_path}/ran', 'w')")
    work.save()
    with (course / file).open("a") as config:
        config.write("import something_missing\n")
    run(course, "nbgrader", "autograde", CHAPTER, code=1)
    assert "is broken" in run(course, "tensorschool", "grade", CHAPTER, code=1)
    assert not (tmp_path / "ran").exists()


def test_feedback_leaks_nothing_and_markup_stays_text(course):
    markup = "<script>alert(1)</script><img src=x onerror=alert(1)> [a](javascript:alert(1)) $x$"
    answers = {"written_1": f"</pre>\n\n{markup}", "double": "def double(x):\n    return x * x"}
    answers["flip"] = f"def flip(x):\n    print({markup!r})\n    raise ValueError({markup!r})"
    work = Work(course, "ada", RIGHT | answers)
    work.cells.append({"cell_type": "raw", "source": markup, "metadata": {}})
    work["scale"]["outputs"] = [{"output_type": "display_data", "data": {"text/html": markup}}]
    work.save()
    work.path.rename(work.folder / "<img src=x>.ipynb")
    grade(course)
    write_feedback(Course.open(course), CHAPTER)
    autograded = course / "autograded" / "ada" / CHAPTER / "first.ipynb"
    nbformat.validate(json.loads(autograded.read_bytes()))
    feedback = (course / "feedback" / "ada" / CHAPTER / "first.html").read_text()
    marking_page, _ = HTMLExporter(template_name="basic").from_filename(str(autograded))
    for page in (feedback, marking_page):
        assert "alert" in page and "A known mistake in double." in page
        for unwanted in ("<script", "<img", 'href="javascript', "torch.mul", "secret_generator"):
            assert unwanted not in page
        assert "The model answer" not in page
    assert feedback.index("A known mistake") < feedback.index("</table>")
    assert result(course, "ada").file == "<img src=x>.ipynb"
    assert (course / "feedback" / "ada" / CHAPTER / "<img src=x>.html").read_text() == feedback
    run(course, "nbgrader", "generate_feedback", CHAPTER)
    assert (course / "feedback" / "ada" / CHAPTER / "first.html").read_text() == feedback
    run(course, "nbgrader", "release_feedback", CHAPTER)


def test_a_cluster_gives_the_same_grades_when_a_worker_dies(course, tmp_path):
    from distributed import Client

    wrong = SLOW | {"double": "def double(x):\n    return x"}
    expected = {f"s{number}": FULL - number % 2 for number in range(16)}
    for student, score in expected.items():
        Work(course, student, SLOW if score == FULL else wrong)
    contact = tmp_path / "scheduler.json"
    quiet = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    shared = ["--scheduler-file", contact, "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    cluster = [subprocess.Popen(command("dask", "scheduler", *shared, "--port", 0), **quiet)]
    try:
        worker = command("dask", "worker", *shared, "--nthreads", 1, "--no-nanny")
        cluster += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        wait_for(contact.exists)
        with Client(scheduler_file=str(contact)) as client:
            client.wait_for_workers(2, timeout=200)
            address = client.scheduler.address
        grade(course, scheduler=address, advance=lambda done, _: done == 4 and cluster[1].kill())
        assert cluster[1].poll() == -signal.SIGKILL
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    on_cluster = {student: result(course, student) for student in expected}
    assert scores(course) == expected
    grade(course, force=True)
    assert {student: result(course, student) for student in expected} == on_cluster
