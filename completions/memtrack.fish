# Completes memtrack and memtrackd in fish. The answers come from share/memtrack/complete.

set --global __memtrack_answers (dirname (realpath (status filename)))/../../memtrack/complete

function __memtrack_complete
    set --local words (commandline --current-process --tokenize --cut-at-cursor)
    set --local current (commandline --current-token --cut-at-cursor)
    set --local answer ($__memtrack_answers $words "$current")
    set --local option (string match --regex -- '^--[^=]*=' "$current")

    switch "$answer[1]"
        case files
            printf '%s\n' "$option"(__fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$current"))
        case words
            printf '%s\n' "$option"$answer[2..]
        case 'command *'
            set --erase words[1..(string replace 'command ' '' $answer[1])]
            complete --do-complete (string join ' ' -- (string escape -- $words) "$current")
    end
end

for program in memtrack memtrackd
    complete --command $program --erase
    complete --command $program --no-files --arguments '(__memtrack_complete)'
end
