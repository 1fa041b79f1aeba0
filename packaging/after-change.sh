# On a reconfig the running hook finds that its code has changed, and makes way for the new.
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart condor-io-governor.service 'condor-io-governor@*.service' 2>/dev/null || :
    systemctl restart condor-io-measure.timer 2>/dev/null || :
    if systemctl --quiet is-active condor.service; then
        systemctl reload condor.service || :
    fi
fi
