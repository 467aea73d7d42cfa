"""Rules of trimtab's own, against moves that Nova allows and an operator would regret."""
