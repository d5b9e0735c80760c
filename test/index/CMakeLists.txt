tilewright_test(index_test SOURCES IndexTest.cpp LINKS tilewright_tt)
