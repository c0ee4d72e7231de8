"""Each kind of data set, read as a list of pictures. No picture is decoded for that, if it can be helped."""
