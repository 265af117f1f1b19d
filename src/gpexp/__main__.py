from gpexp.cli import main

raise SystemExit(main())
