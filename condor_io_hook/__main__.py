from condor_io_hook.cli.main import main

raise SystemExit(main())
