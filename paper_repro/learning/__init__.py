"""The claims about learners, which do not know the means and must estimate them."""
