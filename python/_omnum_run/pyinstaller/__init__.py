"""What PyInstaller needs to freeze a program that uses omnum. It finds this folder by an entry point."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
