"""The terms that a plan is made for. Each also says where the search should look."""
