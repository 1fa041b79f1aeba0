# Take away all that we have stored. Our program has gone, and HTCondor may have too.
# A hook or learner that has not ended yet would store its state again.
program='(/usr/bin/condor-io-hook|-m condor_io_hook)' # the second is in the files of "install"
pkill -KILL -f "^/usr/bin/python3 (-I $program (run|learn)|-m condor_io_hook[.])" || :
places() { # the values of a knob, also under any daemon's prefix
    condor_config_val -dump -expand "(^|[.])$1\$" 2>/dev/null | sed -n 's|^[[:alnum:]_.]* = /|/|p'
}
{
    printf '%s\n' /run/condor /var/log/condor /var/spool/condor
    places '(RUN|LOG|SPOOL)'
} | while read -r place; do
    rm -rf "$place/io-hook"
done
places IO_HOOK_RECORD_DIR | while read -r place; do
    find "$place" -maxdepth 2 -regextype posix-extended -regex '.*/[0-9]{10}-[0-9]+[.]rec' -delete || :
done
rm -rf /var/lib/condor-io-hook /run/condor-io-hook /dev/shm/condor-io-hook-[0-9]*
