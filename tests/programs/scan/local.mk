# Programs that keep or lose blocks in unusual places.
