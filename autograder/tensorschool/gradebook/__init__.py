"""The course folder, and all contact with the database of nbgrader."""
