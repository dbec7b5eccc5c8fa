#compdef gputrace
# Completion of gputrace in zsh. Commands and options come from --help, so they cannot go stale.

local program=${~words[1]} command=$words[2] dashes=$words[(i)--]
local -a items

if [[ $command = run ]] && ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
elif ((CURRENT == 2)) && [[ $PREFIX = -* ]]; then
    compadd -- --help --lib --version
elif ((CURRENT == 2)) || [[ $command = help ]]; then
    items=(${(f)"$($program --help | sed -n 's/^  \([a-z]\+\)   */\1:/p')"})
    _describe command items
elif [[ $PREFIX = -* ]]; then
    items=(--help ${(f)"$($program $command --help 2>/dev/null |
        sed -n 's/^  \(-., \)\?\(--[a-z-]*\)\( [^ ]\+\)\? */\2:/p')"})
    _describe option items
elif [[ $command = explain ]]; then
    compadd -- ${(f)"$($program explain)"}
else
    _files
fi
