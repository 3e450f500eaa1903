"""The compiled primal-dual interior-point method, for a game or a working set of one.

`solver` runs it. `steps` follows the central path, and `polish` finishes on the support. Both
modify `state`, and solve the linear system of `newton`, which `dense` or `arrowhead` stores.
`blocked` factors a large dense system with LAPACK.
"""
