# Each shell's file finds `complete` from where it is itself, so all four stay below datadir.
bashcompletiondir = $(datadir)/bash-completion/completions
fishcompletiondir = $(datadir)/fish/vendor_completions.d
zshcompletiondir = $(datadir)/zsh/site-functions

dist_pkgdata_SCRIPTS = completions/complete
dist_bashcompletion_DATA = completions/memtrack.bash
dist_fishcompletion_DATA = completions/memtrack.fish
dist_zshcompletion_DATA = completions/_memtrack

# Bash and fish load the file that has the command's name.
install-data-hook:
	ln -sf memtrack.bash '$(DESTDIR)$(bashcompletiondir)/memtrackd.bash'
	ln -sf memtrack.fish '$(DESTDIR)$(fishcompletiondir)/memtrackd.fish'

uninstall-hook:
	rm -f '$(DESTDIR)$(bashcompletiondir)/memtrackd.bash' '$(DESTDIR)$(fishcompletiondir)/memtrackd.fish'
