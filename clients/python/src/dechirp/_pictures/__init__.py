"""What a kind of search makes its picture from. It needs numpy alone: only `dechirp.plot` draws."""
