# Built by packaging/build, which stages the files and defines the versions.
%global sitelib /usr/lib/python%{hook_python}/site-packages
%global __python /usr/bin/python3

Name:           condor-io-hook
Version:        %{hook_version}
Release:        %{hook_release}
Summary:        Disk load averages and disk-aware policy for HTCondor
License:        Apache-2.0
Group:          Applications/System
Source0:        %{name}-%{version}.tar.gz
BuildArch:      noarch
AutoReqProv:    no
Requires:       condor >= 23
Requires:       python(abi) = %{hook_python}
Requires:       python3-condor
Requires:       python3-dateutil
Requires:       python3-psutil
Requires:       python3-pyudev
Requires:       python3-rich
Suggests:       python3-matplotlib
Suggests:       python3-prometheus_client

%description
Publishes what jobs do to the disk of an execution point in its machine ad.
Policy that holds back, slows or evicts jobs is there for the administrator
to switch on. Installing only measures and publishes.

%prep
%setup -q

%build

%check

%install
cp -a etc usr %{buildroot}
install -D -m 644 LICENSE %{buildroot}/usr/share/licenses/%{name}/LICENSE

%post
/usr/bin/python3 -m compileall -q %{sitelib}/condor_io_hook || :
%include %{hook_scripts}/after-change.sh

%preun
if [ "$1" -eq 0 ]; then
sitelib=%{sitelib}
%include %{hook_scripts}/before-removal.sh
fi

%postun
if [ "$1" -eq 0 ]; then
%include %{hook_scripts}/after-change.sh
fi

%files
%license /usr/share/licenses/%{name}
%doc /usr/share/doc/%{name}
/etc/condor/config.d/99-io-hook-policy.conf
/usr/bin/condor-io-hook
%{sitelib}/condor_io_hook
/usr/lib/systemd/system/condor-io-governor*.service
/usr/lib/systemd/system/condor-io-measure.*
/usr/lib/systemd/system/condor.service.wants
/usr/lib/systemd/system/timers.target.wants/condor-io-measure.timer
/usr/share/bash-completion/completions/condor-io-hook
/usr/share/condor/config.d/05-io-hook.conf
/usr/share/condor-io-hook
/usr/share/man/man1/condor-io-hook.1.gz
