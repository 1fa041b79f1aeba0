if [ -d /run/systemd/system ]; then
    systemctl stop condor-io-governor.service 'condor-io-governor@*.service' || :
    systemctl --quiet disable condor-io-governor.service condor-io-governor@.service || :
fi
/usr/bin/condor-io-hook govern --release || :
# Also takes the bytecode and the folders that only an earlier release had.
find "$sitelib/condor_io_hook" \( -path '*/__pycache__*' -o -type d -empty \) -delete || :
