"""`tensorschool report`: one page on how the class did, and on what to teach again."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median

from nbgrader import api

from tensorschool.classroom import deadlines
from tensorschool.classroom.people import Roster
from tensorschool.display.pages import render
from tensorschool.errors import Refusal
from tensorschool.gradebook import lateness, results
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.staleness import ungraded

Place = tuple[str, str]  # the lesson, and the exercise or test
MOST_MISTAKES = 10
_BANDS = 10
_NOTE_HEADINGS = {
    "not reproduced": "May have worked for the student",
    "unclear": "Unclear submissions",
    "unreadable": "Missing or unreadable",
    "visible only": "Passed the visible cases only",
    "limit": "Hit a limit",
    "repaired": "Repaired",
}


@dataclass
class Exercise:
    name: str
    lesson: str
    section: str  # the heading under which it is taught
    statuses: Counter[str] = field(default_factory=Counter)


@dataclass
class ChapterReport:
    name: str
    due: str
    possible: float
    scores: dict[str, float]
    exercises: dict[Place, Exercise]
    causes: dict[tuple[Place, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    lists: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def median(self) -> float:
        return median(self.scores.values())

    @property
    def bands(self) -> list[int]:
        shares = (score / self.possible for score in self.scores.values())
        counts = Counter(min(_BANDS - 1, max(0, int(share * _BANDS + 1e-9))) for share in shares)
        return [counts[band] for band in range(_BANDS)]

    @property
    def mistakes(self) -> list[tuple[Exercise, str, list[str]]]:
        ranked = sorted(self.causes.items(), key=lambda item: -len(item[1]))[:MOST_MISTAKES]
        return [(self.exercises[name], cause, students) for (name, cause), students in ranked]


def report(course: Course, chapter: str = "") -> str:
    """On one chapter, or on all that have been graded."""
    names = [chapter] if chapter else course.graded_assignments()
    with course.gradebook(writing=False) as gradebook:
        roster = Roster(gradebook)
        chapters = [_chapter(course, gradebook, roster, name) for name in names]
    if not any(one.scores for one in chapters):
        raise Refusal("Nothing has been graded yet. Run `tensorschool grade` first.")
    return render(
        "report.html",
        course=course.directory.course_id,
        chapters=[one for one in chapters if one.scores],
        name_of=roster.name,
        headings=[
            "Not handed in",
            "Not graded yet",
            "Awaiting marking",
            "Late",
            *_NOTE_HEADINGS.values(),
        ],
    )


def _chapter(course: Course, gradebook: api.Gradebook, roster: Roster, name: str) -> ChapterReport:
    read = course.chapter(name)
    exercises = {
        (lesson.name, cell.name): Exercise(cell.name, lesson.title, cell.section)
        for lesson in read.lessons
        for cell in lesson.cells
        if cell.is_automatic
    }
    grades = lateness.marks_with_penalties(course, gradebook, name)
    due = gradebook.find_assignment(name).duedate
    shown = deadlines.shown(course, due) if due else ""
    chapter = ChapterReport(name, shown, grades.possible, grades.totals, exercises)
    submitted, lists = set(course.students("submitted", name)), chapter.lists
    lists["Not handed in"] = [
        (s, "") for s in sorted(roster.students.keys() - submitted - grades.marks.keys())
    ]
    lists["Not graded yet"] = [(student, "") for student in sorted(ungraded(course, read))]
    for student, days in sorted(lateness.days_late(course, gradebook, name).items()):
        lists["Late"].append((student, f"{days} day{'s' * (days > 1)}"))
    lists["Awaiting marking"] = [(s, ", ".join(lessons)) for s, lessons in grades.awaiting.items()]
    for student in grades.marks:
        stored = results.read(course.folder("autograded", name, student))
        for lesson, result in stored.lessons.items() if stored else []:
            for note in result.notes:
                lists[_NOTE_HEADINGS[note.kind]].append((student, f"{lesson}: {note.text}"))
            for exercise, mark in result.marks.items():
                if (lesson, exercise) in exercises:
                    exercises[lesson, exercise].statuses[mark.status] += 1
                    if mark.status == "failed":
                        chapter.causes[(lesson, exercise), mark.cause].append(student)
    return chapter
