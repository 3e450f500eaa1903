"""From the text of `answers` and `structure` to the polyhedra of each answer's alternative.

`parser` reads text into the trees of `logic`, with the help of `short_forms`. `space` gives the
variables their meaning, and `claims` lists the possible answers. `expansion` turns a tree into
polyhedra, with the exact test of `feasibility`. `question` joins these, and `reading` creates a
`Question` from problem keys. All arithmetic that decides anything is exact.
"""
