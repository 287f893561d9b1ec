"""An autograder for Gradescope: `packing` makes its zip, and `autograder` runs there."""
