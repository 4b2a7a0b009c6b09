import pytest

from taskmill.environments.spans import spans_of_tests


@pytest.mark.parametrize(
    "path, text, test_id, name, last",
    [
        ("a.test.js", "it('adds', () => {\n  ok(1)\n})\n", "", "adds", 3),
        ("a.test.js", "it('adds', () => ok(1))\nlet x\n", "", "adds", 1),
        ("a_test.go", "func TestAdds(t *testing.T) {\n\tok(1)\n}\n", "", "TestAdds", 3),
        ("ATest.php", "public function testAdds()\n{\n  ok(1);\n}\n", "", "testAdds", 4),
        ("tests/a.rs", "fn adds() {\n  ok(1);\n}\nfn helper() {\n}\n", "a::adds", "adds", 3),
        ("a_spec.rb", 'it "adds two" do\n  ok("two")\nend\n', "a::Sum adds two", "adds two", 3),
        ("t/sum_test.sh", ". sum.sh\nok 1\n", "t/sum_test.sh", "t/sum_test.sh", 2),
    ],
)
def test_a_test_is_found_by_its_declaration_or_its_reported_id(path, text, test_id, name, last):
    found = spans_of_tests(path, text.encode(), text.splitlines(), [test_id, "other::test"])
    assert found == [(name, 1, last)]
