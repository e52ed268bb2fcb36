#include "analysis/stacks/names.h"
#include "analysis/stacks/wrappers.h"
#include "tests/unit/base/unit.h"

TEST(names_fold_to_what_a_person_would_say)
{
    static const char *const examples[][2] = {
        {"main", "main"},
        {"[stack cut]", "[stack cut]"},
        {"void ns::box<int>::put<char>(char&&) const [clone .cold]", "ns::box::put"},
        {"std::vector<int, std::allocator<int> > const& ns::make<int>(unsigned long)", "ns::make"},
        {"ns::name[abi:cxx11](int) &&", "ns::name"},
        {"(anonymous namespace)::load(char const*)", "(anonymous namespace)::load"},
        {"run(int) const::{lambda(std::string const&)#1}::operator()(std::string const&) const",
         "run::{lambda#1}::operator()"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"std::ostream& ns::operator<< <int>(std::ostream&, ns::box<int>)", "ns::operator<<"},
        {"bool ns::operator><int>(int)", "ns::operator>"},
        {"ns::box<int>::operator unsigned long() const", "ns::box::operator unsigned long"},
        {"void ns::call<&ns::box::operator< >(int)", "ns::call"},
        {"std::enable_if<(2)>(1), void>::type ns::pick<2>()", "ns::pick"},
        {"decltype (({parm#1}.size)()) ns::size<int>(int)", "ns::size"},
        {"void (*ns::handler<int>(int))(char)", "ns::handler"},
        {"non-virtual thunk to ns::box::get()", "ns::box::get"},
        {"ns::my_operator<int>(int)", "ns::my_operator"},
        {"<alloc::vec::Vec<T,A> as core::clone::Clone>::clone", "<alloc::vec::Vec as core::clone::Clone>::clone"},
        {"alloc::str::<impl alloc::borrow::ToOwned for str>::to_owned", "alloc::str::to_owned"},
        {"broken<(name", "broken"},
        {"()", "()"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(examples); index++)
        assert_made_text(name_fold(examples[index][0]), examples[index][1]);
}

TEST(modules_match_by_name_or_path)
{
    assert_true(module_matches("libdnnl", "/usr/lib/libdnnl.so.2"));
    assert_true(module_matches("*dnn*", "/usr/lib/libdnnl.so.2"));
    assert_true(module_matches("/usr/*", "/usr/lib/libdnnl.so.2"));
    assert_false(module_matches("libdnn", "/usr/lib/libdnnl.so.2"));
    assert_false(module_matches("*usr*", "/usr/lib/libdnnl.so.2"));
}

static enum frame_role role_of(const struct wrappers *wrappers, enum rule_subject subject, const char *text)
{
    return wrappers_role(wrappers, wrappers_match(&wrappers->rules, subject, text));
}

TEST(built_in_rules_cover_runtimes_but_not_their_users)
{
    static const char *const wrapping[] = {
        "void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int*, int&&)",
        "ns::node* std::__new_allocator<ns::node>::allocate(unsigned long)",
        "operator new(unsigned long)",
        "c10::alloc_cpu(unsigned long)",
        "PyMem_RawMalloc",
        "<T as alloc::slice::hack::ConvertVec>::to_vec",
        "google::protobuf::internal::ArenaStringPtr::Set(int)", /* the last rule, so the whole file was read */
    };
    static const char *const owning[] = {
        "ns::load(std::string const&)",
        "std::vector<int, std::allocator<int> > ns::make<int>()",
        "main::{lambda(std::string)#1}::operator()(std::string) const",
        "std::_Function_handler<void (), main::{lambda()#1}>::_M_invoke(std::_Any_data const&)",
        "core::engine::start()",
        "<game::Level as core::clone::Clone>::clone",
        "malloc_many",
    };
    CLEANUP(wrappers_deinit) struct wrappers wrappers = {0};

    wrappers_add_built_in(&wrappers);
    for (size_t index = 0; index < ARRAY_LENGTH(wrapping); index++)
        assert_int_equal(role_of(&wrappers, RULE_FUNCTION, wrapping[index]), ROLE_WRAPPER);
    for (size_t index = 0; index < ARRAY_LENGTH(owning); index++)
        assert_int_equal(role_of(&wrappers, RULE_FUNCTION, owning[index]), ROLE_OWNER);
    assert_int_equal(role_of(&wrappers, RULE_MODULE, "/lib/libc.so.6"), ROLE_WRAPPER);
    assert_int_equal(role_of(&wrappers, RULE_MODULE, "/lib/libc10.so"), ROLE_OWNER);
    assert_int_equal(role_of(&wrappers, RULE_MODULE, "/lib64/ld-linux-x86-64.so.2"), ROLE_LOADER);
}

TEST(rules_read_the_same_however_they_were_saved)
{
    static const char text[] = "\xef\xbb\xbf# ours\r\n\r\n  Function\tpool_* \r\n"
                               "keep\xc2\xa0"
                               "function pool_test # not this one\r"
                               "function void ns::get<int>(int)::{lambda()#1}::operator()() const";
    CLEANUP(wrappers_deinit) struct wrappers wrappers = {0};
    struct error error;

    assert_true(wrappers_add_text(&wrappers, "ours", text, &error));
    assert_int_equal(role_of(&wrappers, RULE_FUNCTION, "pool_get"), ROLE_WRAPPER);
    assert_int_equal(role_of(&wrappers, RULE_FUNCTION, "pool_test"), ROLE_OWNER);
    assert_int_equal(role_of(&wrappers, RULE_FUNCTION, "ns::get<char>(char)::{lambda()#1}::operator()()"),
                     ROLE_WRAPPER);
    assert_false(wrappers_add_text(&wrappers, "ours", "file a.h\r\n\r\nfunction \r\n", &error));
    assert_contains(error.message, "ours:3: 'function'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_fold_to_what_a_person_would_say),
        cmocka_unit_test(modules_match_by_name_or_path),
        cmocka_unit_test(built_in_rules_cover_runtimes_but_not_their_users),
        cmocka_unit_test(rules_read_the_same_however_they_were_saved),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
