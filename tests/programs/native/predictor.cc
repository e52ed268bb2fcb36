/* A library that keeps objects of several kinds of class in its variables. */
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "../scenario.h"

namespace engine
{

struct Step {
    virtual ~Step() = default;
};

struct Named {
    virtual ~Named() = default;
};

struct Plan : Step, Named {
    char program[4000] = {};
};

template <typename Value> struct Constant : Step {
    Value value;
};

struct Weights {
    float values[2000] = {};
};

std::map<int, std::shared_ptr<Weights>> layers;

std::vector<std::shared_ptr<Step>> &constants()
{
    static std::vector<std::shared_ptr<Step>> known;

    return known;
}

} // namespace engine

namespace
{

struct Private : engine::Step {
    char scratch[5000] = {};
};

} // namespace

std::vector<std::unique_ptr<engine::Step>> plans;

void plugin_run(void)
{
    REPEAT(1000)
    plans.emplace_back(new engine::Plan);
    REPEAT(300)
    engine::layers[static_cast<int>(repetition)] = std::make_shared<engine::Weights>();
    REPEAT(200)
    engine::constants().emplace_back(new Private);
    REPEAT(100)
    engine::constants().push_back(std::make_shared<engine::Constant<std::map<std::string, std::vector<int>>>>());
    /* These lead into the library too, but to no vtable. */
    static const char *const *labels[50];
    static const char *const texts[] = {nullptr, "4Fake", "label"};
    for (auto &label : labels)
        label = static_cast<const char *const *>(keep(new const char *const *[111] { texts + 2 }));
    keep(labels);
    wait_for_test();
}
