/* The same calls to new and delete on every run, through the standard containers. One container is leaked. */
#include <map>
#include <string>
#include <vector>

#include "scenario.h"

int main()
{
    std::map<int, std::string> names;
    auto *lengths = new std::vector<size_t>;

    for (int key = 0; key < 5000; key++) {
        names[key * 7 % 1000].append(static_cast<size_t>(key % 40), 'x');
        names.erase(key * 13 % 1000);
        lengths->push_back(names.size());
    }
    printf("%zu\n", lengths->back());
    keep(lengths);
    return 0;
}
