// Much inlined code from few lines. It is compiled once for each UNIT, from 0, and the objects are linked together.
#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <vector>

template <int N> struct Item {
    std::array<int, N % 5 + 1> numbers;
    std::string name;
    bool operator<(const Item &other) const
    {
        return std::tie(numbers, name) < std::tie(other.numbers, other.name);
    }
};

template <int N> size_t work(const std::string &text)
{
    std::vector<Item<N>> items;
    std::istringstream words(text);
    for (std::string word; words >> word;)
        items.push_back({{int(word.size())}, word});
    std::stable_sort(items.begin(), items.end());
    std::map<Item<N>, std::deque<Item<N>>> groups;
    std::unordered_map<std::string, std::shared_ptr<Item<N>>> named;
    std::function<void(const Item<N> &)> file = [&](const Item<N> &item) {
        groups[item].push_front(item);
        named[item.name] = std::make_shared<Item<N>>(item);
    };
    std::for_each(items.begin(), items.end(), file);
    std::sort(items.begin(), items.end(), [](const Item<N> &a, const Item<N> &b) { return a.name > b.name; });
    return groups.size() + named.size() + std::set<Item<N>>(items.begin(), items.end()).size();
}

#ifndef UNIT
#define UNIT 0
#endif

template <int... N> static size_t work_on_all(std::integer_sequence<int, N...>)
{
    return (work<100 * UNIT + N>("a few words") + ...);
}

static const size_t result = work_on_all(std::make_integer_sequence<int, 6>());

#if UNIT == 0
int main(int, char **argv)
{
    return std::regex_search(argv[0], std::regex("x{9}")) || result == 0;
}
#endif
