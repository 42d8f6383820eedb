"""A script that lists the X11 displays or, given a number and a path, captures one.

It runs in its own process, since a capture takes tens of megabytes and a stuck X server blocks.
"""

import sys


def main(number: str = "", path: str = "") -> None:
    from mss import MSS, ScreenShotError, tools

    try:
        with MSS() as screen:
            displays = screen.monitors  # The first is all of the others together.
            if not path:
                for index, display in enumerate(displays[1:] or displays, 1):
                    print(index, "{width}x{height} at {left},{top}".format(**display), sep=": ")
            elif int(number) >= len(displays):
                sys.exit(f"There is no display {number}. Use list_displays.")
            else:
                shot = screen.grab(displays[int(number)])
                tools.to_png(shot.rgb, shot.size, output=path)
    except ScreenShotError as error:
        sys.exit(f"The screen cannot be read: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
