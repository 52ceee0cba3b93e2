"""Where `hear` and `python -m hearsim` start. Signals are handled before any slow import."""


def main() -> None:
    try:
        from hearsim._base.interruption import exit_on_signals

        exit_on_signals()
    except KeyboardInterrupt:
        import sys

        print("hear: interrupted", file=sys.stderr)
        sys.exit(130)
    from hearsim import cli

    cli.main()


if __name__ == "__main__":
    main()
