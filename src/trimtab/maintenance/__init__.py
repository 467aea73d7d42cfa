"""Plans that come in a series: reboot waves, and the way back from a plan."""
