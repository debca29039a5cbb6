// More functions for patched.c, as a library.
#include <iostream>
#include <string>

static std::string text;

extern "C" void streamed()
{
    std::cout << "Hello, stream!" << std::endl;
}

extern "C" void constructed()
{
    std::string own = "Hello, a string of some length!";
    std::cout << own << std::endl;
}

extern "C" void appended()
{
    text.clear();
    text += "Hello, append!";
    std::cout << text << std::endl;
}
