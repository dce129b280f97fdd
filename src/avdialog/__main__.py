from avdialog.cli import main

if __name__ == "__main__":
    main(distributed=True)
