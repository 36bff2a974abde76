"""brms on our CmdStan folder, and on CmdStan itself."""
