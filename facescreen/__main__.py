from facescreen.cli import main

main(prog_name="facescreen")
