"""Setting up a course, rosters, LMS files, deadlines and the class report."""
