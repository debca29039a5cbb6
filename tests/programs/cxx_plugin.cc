// A library that makes and destroys objects for its host.
extern "C" long *plugin_new()
{
    return new long;
}

extern "C" void plugin_delete(long *object)
{
    delete object;
}
