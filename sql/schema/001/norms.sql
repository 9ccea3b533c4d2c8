-- Each set of norms by word type is one table here, with its name. A view joins it to the words.

CREATE SCHEMA norms;
