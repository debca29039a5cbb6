# Counts the pairs of neighbouring words, and prints the commonest ones.
{
    count = split(tolower($0), words, /[^a-z]+/)
    for (i = 1; i < count; i++)
        pairs[words[i] " " words[i + 1]]++
}
END {
    PROCINFO["sorted_in"] = "@val_num_desc"
    for (pair in pairs)
        if (shown++ < 100)
            print pairs[pair], toupper(pair)
}
