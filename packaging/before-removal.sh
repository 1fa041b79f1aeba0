if [ -d /run/systemd/system ]; then
    systemctl stop condor-io-governor.service 'condor-io-governor@*.service' || :
    systemctl --quiet disable condor-io-governor.service condor-io-governor@.service || :
    systemctl --quiet disable --now condor-io-measure.timer condor-io-measure.service || :
fi
/usr/bin/condor-io-hook govern --release || :
# The files of "install --role" are not the package's, and would stay in force without it.
# The second try is for a machine whose configuration cannot be read.
for role in schedd manager; do
    /usr/bin/condor-io-hook uninstall --role $role >/dev/null ||
        /usr/bin/condor-io-hook uninstall --role $role --config-dir /etc/condor/config.d >/dev/null || :
done
# Also takes the bytecode, and any folder that is empty without it.
find "$sitelib/condor_io_hook" \( -path '*/__pycache__*' -o -type d -empty \) -delete || :
